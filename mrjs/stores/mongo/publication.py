"""A run's dealings with one output's lock and journal, from the claim to the clearing up."""

from collections.abc import Callable

from bson import ObjectId
from pymongo.errors import ConnectionFailure, PyMongoError

from mrjs.errors import Error
from mrjs.stores.mongo import recovery
from mrjs.stores.mongo.address import Address
from mrjs.stores.mongo.change import Change
from mrjs.stores.mongo.connection import retrying, translated
from mrjs.stores.mongo.journal import Journal
from mrjs.stores.mongo.lock import Lock
from mrjs.stores.mongo.marks import Mark
from mrjs.stores.mongo.staging import output_database


class Publication:
    #: Set once the output is sealed.
    change: Change

    def __init__(self, address: Address, run: ObjectId, *, journalled: bool) -> None:
        #: False while one rename is all there is to do.
        self.journalled = journalled
        self._address = address
        self._run = run
        self._lock = Lock(address)
        self._claimed = False
        self._notify: Callable[[str], None] = lambda text: None
        self._main = self
        self._sides: list[Publication] = []
        self._mark: Mark | None = None
        #: Whether the server may hold a journal that is not complete.
        self._pending = False
        self._published = False

    @property
    def is_side(self) -> bool:
        return self._main is not self

    def claim(self, title: str, notify: Callable[[str], None]) -> None:
        self._notify, self._claimed = notify, True
        recovery.claim(self._lock, self._run, title, notify)
        recovery.sweep(self._address)

    def lead(self, side: "Publication") -> None:
        """A journal holds no URI, so it can only cover what this one's connection reaches."""
        if side._address.login == self._address.login:
            side._main = self
            self._sides.append(side)
            self.journalled = side.journalled = True

    def carry(self, mark: Mark) -> None:
        self._mark, self.journalled = mark, True

    def confirm(self) -> None:
        self._lock.confirm(durable=self.journalled)

    def plan(self, work_out: Callable[[], Change]) -> None:
        self.change = (self._lock.lastingly if self.journalled else retrying)(work_out)

    def publish(self) -> None:
        if self.is_side:
            return
        name = self._address.name
        try:
            self._publish()
        except KeyboardInterrupt:
            self._notify(f"Finishing the publishing of {name}. Interrupt again to stop at once.")
            try:
                self._publish()
            except KeyboardInterrupt:
                self._notify(self._outlook())
                raise
        self._published = True

    def close(self) -> None:
        if not self._claimed:
            return
        self._claimed = False
        try:
            if self._main._published:
                retrying(lambda: recovery.clear(self._lock, self._run), outages=False)
            elif not self._main._pending:
                # The run may have failed for want of a server, so this does not wait for one.
                recovery.clear(self._lock, self._run)
        except ConnectionFailure:
            self._lock.stop()
        except (PyMongoError, Error):
            pass
        finally:
            self._lock.abandon()

    def _publish(self) -> None:
        """Safe to repeat."""
        address = self._address
        if not self.journalled:
            with translated(f"publish {address.name}", advice=self._outlook()):
                self.confirm()
                retrying(lambda: self.change.apply(output_database(address)))
            return
        with translated(f"publish {address.name}"):
            lead = {"database": address.database, "output": address.collection, "run": self._run}
            for side in self._sides:
                side._lock.confirm(lead=lead)
        changes = [each.change for each in (self, *self._sides)]
        journal = Journal(changes, self._mark.moved() if self._mark else None)
        with translated(f"publish {address.name}", advice=self._outlook()):
            self._pending = True
            journal.write(self._lock)
            journal.complete(self._lock)
            self._pending = False

    def _outlook(self) -> str:
        name = self._address.name
        if self.journalled:
            return f"If publishing had begun, the next run that writes {name} completes it first."
        return f"{name} holds either all of the old records or all of the new."

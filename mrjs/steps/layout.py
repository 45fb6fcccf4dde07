"""Strings stages into legs, and decides who applies each part of the selection."""

from dataclasses import replace

from mrjs.job.selection import Selection
from mrjs.steps.plan import Leg, Reading
from mrjs.steps.stage import Stage
from mrjs.stores.base import Parallelism, Source


class Layout:
    def __init__(self, reducers: int | None) -> None:
        self.legs = [Leg("map")]
        #: The field by which the modes merge and reduce match the job's records.
        self.record_key = "_id"
        #: Whether the first leg gives the same results if its input is dealt out in batches.
        self.may_deal = False
        #: The fields of the input that the job can see, or None for all.
        self.needed: frozenset[str] | None = None
        self._reducers = reducers

    def add(self, stage: Stage, needed: frozenset[str] | None = None) -> None:
        """Adds a stage that takes records, of which it can see the `needed` fields, or all."""
        if not self.legs[0].stages and stage.plain:
            self.add(Stage("copy"), needed)
        if not self.legs[0].stages:
            self.needed = needed
            stage = replace(stage, settings={**stage.settings, "first": True})
        self.legs[-1].stages.append(stage)

    def shuffle(self, name: str, stage: Stage, tasks: int | None = None) -> None:
        """Starts a leg with a stage that takes the lines of the last one."""
        earlier = sum(leg.name.split()[0] == name for leg in self.legs)
        name = f"{name} {earlier + 1}" if earlier else name
        self.legs.append(Leg(name, [stage], tasks or self._reducers))

    def set_tasks(self, tasks: int) -> None:
        """Has at most this many tasks run the current leg. One task sees records in input order."""
        self.legs[-1].tasks = min(tasks, self.legs[-1].tasks or tasks)

    def finish(self, top: Selection | None) -> None:
        """Ends the last leg with a stage that can write to any sink."""
        if top:
            self._keep_top(top)
        elif not self.legs[-1].stages or self.legs[-1].stages[-1].plain:
            self.add(Stage("copy"))

    def _keep_top(self, top: Selection) -> None:
        self.add(Stage("sort", settings={"results": True}, selection=Selection(sort=top.sort)))
        self.shuffle("top", Stage("sorted", selection=Selection(limit=top.limit)), tasks=1)

    def read(
        self, sources: list[Source], selection: Selection, parallelism: Parallelism
    ) -> list[Reading]:
        """Splits the input. Call this last."""
        tasks = 1 if selection.limit and not selection.sort else self.legs[0].tasks
        if tasks:
            parallelism = Parallelism(splits=tasks)
        elif len(sources) > 1 or not self.may_deal:
            parallelism = replace(parallelism, may_deal=False)
        if not selection.sort or (len(sources) == 1 and sources[0].selects):
            readings = _readings(sources, replace(selection, needed=self.needed), parallelism)
            if len(readings) == 1 or tasks != 1:
                return readings
        self._sort_first(selection)
        return _readings(sources, replace(selection, projection={}), parallelism)

    def _sort_first(self, selection: Selection) -> None:
        """Has the whole input pass through one task, sorted or else in its own order."""
        first, *others = self.legs[0].stages
        stages = [
            Stage("sorted", selection=Selection(limit=selection.limit)),
            replace(first, selection=Selection(projection=selection.projection)),
            *others,
        ]
        self.legs[:1] = [Leg("read", [Stage("sort")]), Leg(self.legs[0].name, stages, tasks=1)]


def _readings(
    sources: list[Source], selection: Selection, parallelism: Parallelism
) -> list[Reading]:
    readings = []
    for source in sources:
        left = selection
        if source.selects:
            left = Selection(sort=selection.sort)
        elif selection.sort:
            left = replace(selection, limit=0)
        readings += [Reading(split, left) for split in source.split(selection, parallelism)]
    return readings

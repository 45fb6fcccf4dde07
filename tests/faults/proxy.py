"""Stands between mrjs and a server, so that a fault can be set off at an exact command."""

import socket
import struct
import threading
from contextlib import suppress
from typing import NamedTuple

import bson

from scripts.mongo import HOST

OP_MSG = 2013
#: These come when the driver's clock says, not when the job does.
UNCOUNTED = {"hello", "ismaster", "ping"}


class Cut(Exception):  # noqa: N818
    """A watcher raises this to drop the connection, and the message that is on its way."""


class Moment(NamedTuple):
    command: dict
    #: False before the server has the command, true before the client has the reply.
    done: bool

    @property
    def name(self):
        return next(iter(self.command))


class Proxy:
    """Calls `watch` at each moment of mrjs's connections. Others pass unseen."""

    def __init__(self, server):
        self.watch = None
        #: The connections that await a reply.
        self.busy = {}
        self._port = server.port
        self._listener = socket.create_server((HOST, 0))
        self.address = f"{HOST}:{self._listener.getsockname()[1]}"
        _spawn(self._accept)

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                _spawn(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection((HOST, self._port)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = _spawn(self._replies, server, client)
            with suppress(OSError, Cut):
                self._requests(client, server)
            # What the server has been sent, it finishes and answers, whoever is left to hear.
            with suppress(OSError):
                server.shutdown(socket.SHUT_WR if server in self.busy else socket.SHUT_RDWR)
            replies.join()
            self.busy.pop(server, None)

    def _requests(self, client, server):
        is_mrjs = None
        for message in _messages(client):
            if is_mrjs is None:
                is_mrjs = b"mrjs\0" in message
            if is_mrjs and (command := _command(message)):
                self._tell(Moment(command, done=False))
                self.busy[server] = command
            server.sendall(message)

    def _replies(self, server, client):
        with suppress(OSError, Cut):
            for message in _messages(server):
                if command := self.busy.pop(server, None):
                    self._tell(Moment(command, done=True))
                client.sendall(message)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def _tell(self, moment):
        if watch := self.watch:
            watch(moment)


def _spawn(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _messages(end):
    with end.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4:
            yield head + stream.read(int.from_bytes(head, "little") - 4)


def _command(message):
    if int.from_bytes(message[12:16], "little") != OP_MSG:
        return None
    # PyMongo puts the command's own section first.
    (length,) = struct.unpack_from("<i", message, 21)
    command = bson.decode(message[21 : 21 + length])
    return None if next(iter(command)).lower() in UNCOUNTED else command

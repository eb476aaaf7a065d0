"""A TCP proxy for Postgres that drops connections around a commit.

Clients list its port before the server's. It hangs up on them unless a fault is in progress, so
they go straight to the server and the rest of the run pays nothing for it.
"""

import re
import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from random import Random
from socketserver import BaseRequestHandler, ThreadingTCPServer

from orchestrator.local.server import HOST

_LITERAL = re.compile(rb"'[^']*'")
_COMMIT = re.compile(rb"(^|;)\s*COMMIT\b", re.IGNORECASE)
_BEGIN = re.compile(rb"\s*BEGIN\b", re.IGNORECASE)
_WRITE = re.compile(
    # The engine's busiest writes are calls of its own functions.
    rb"\b(INSERT\s+INTO\b|DELETE\s+FROM\b|UPDATE\s[^;]*?\bSET\b|orchestrator_\w+\()",
    re.IGNORECASE,
)
_READY, _IDLE = b"Z\0\0\0\5", b"I"


def commits(sql: bytes, *, in_transaction: bool) -> bool:
    """Whether a query holds a COMMIT, or is a write that commits by itself."""
    sql = _LITERAL.sub(b"", sql)
    alone = not in_transaction and not _BEGIN.match(sql)
    return bool(_COMMIT.search(sql) or (alone and _WRITE.search(sql)))


@dataclass
class Cuts:
    """Drops a `share` of the commits: before the server has them, or `after` it has answered."""

    after: bool
    share: float
    random: Random
    made: int = 0
    over: threading.Event = field(default_factory=threading.Event)


class Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, server_port: int) -> None:
        super().__init__((HOST, 0), _Session)
        self.port = self.server_address[1]
        self.server_port = server_port
        self.lock = threading.Lock()
        self.cuts: Cuts | None = None
        threading.Thread(target=self.serve_forever, name="proxy", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def verify_request(self, request: object, client_address: object) -> bool:
        return self.cuts is not None

    @contextmanager
    def cutting(self, cuts: Cuts) -> Iterator[None]:
        """Carry new connections for the length of the block, and then drop those that are left."""
        self.cuts = cuts
        try:
            yield
        finally:
            self.cuts = None
            cuts.over.set()


class _Session(BaseRequestHandler):
    server: Proxy

    def setup(self) -> None:
        self._unread = b""
        self._started = False
        self._prepared: dict[bytes, bytes] = {}
        self._last_reply = b""
        self._muted = False

    def handle(self) -> None:
        if (cuts := self.server.cuts) is None:
            return
        with (
            suppress(OSError),
            socket.create_connection((HOST, self.server.server_port)) as postgres,
            selectors.DefaultSelector() as selector,
        ):
            for end in (self.request, postgres):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(end, selectors.EVENT_READ)
            while self._muted or not cuts.over.is_set():
                for key, _ in selector.select(0.1):
                    carry = self._reply if key.fileobj is postgres else self._ask
                    if not carry(postgres, cuts):
                        return

    def _ask(self, postgres: socket.socket, cuts: Cuts) -> bool:
        self._unread += (data := self.request.recv(65536))
        for message in self._messages():
            if self._commits(message) and cuts.random.random() < cuts.share:
                if not cuts.after:
                    cuts.made += 1
                    return False
                self._muted, self._last_reply = True, b""
            postgres.sendall(message)
        return bool(data)

    def _reply(self, postgres: socket.socket, cuts: Cuts) -> bool:
        data = postgres.recv(65536)
        self._last_reply = (self._last_reply + data)[-len(_READY) - 1 :]
        if not self._muted:
            self.request.sendall(data)
        elif self._last_reply.startswith(_READY):
            cuts.made += 1
            return False
        return bool(data)

    def _messages(self) -> Iterator[bytes]:
        # A message is a type byte, a length and a body. The first has no type byte.
        while len(self._unread) >= (start := int(self._started)) + 4:
            end = start + int.from_bytes(self._unread[start : start + 4])
            if len(self._unread) < end:
                return
            message, self._unread = self._unread[:end], self._unread[end:]
            self._started = True
            yield message

    def _commits(self, message: bytes) -> bool:
        kind, strings = message[:1], message[5:].split(b"\0", 2)
        if kind == b"P":  # Parse: a statement's name, then its text
            self._prepared[strings[0]] = strings[1]
        if kind not in (b"Q", b"B"):  # Query: the text. Bind: a portal, then a statement's name
            return False
        sql = strings[0] if kind == b"Q" else self._prepared.get(strings[1], b"")
        return commits(sql, in_transaction=self._last_reply != _READY + _IDLE)

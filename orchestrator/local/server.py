"""The life cycle that the private Postgres and Redis share."""

import secrets
import socket
from abc import ABC, abstractmethod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, Self

from orchestrator.local.errors import ServiceError
from orchestrator.local.process import Process

HOST = "127.0.0.1"
PORT_ATTEMPTS = 5


def free_port() -> int:
    """A loopback port that nothing is using at this moment."""
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Server(ABC):
    """A throwaway server that logs to `directory`.

    Its port, password and files last through stops and restarts, until `close()`.
    """

    ready_message: ClassVar[str]

    def __init__(self, directory: Path) -> None:
        self.directory = Path(directory).absolute()
        self.port = free_port()
        self._password = secrets.token_hex(16)
        self._files: TemporaryDirectory[str] | None = None
        self._process: Process | None = None

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _create_files(self) -> TemporaryDirectory[str]: ...

    @abstractmethod
    def _create_process(self, files: Path) -> Process: ...

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def process(self) -> Process:
        if self._process is None:
            raise ServiceError(f"{type(self).__name__} has not been started.")
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    def start(self) -> Self:
        """Return once the server accepts connections."""
        if self._process is not None:
            self._launch()
            return self
        try:
            self._start_afresh()
        except BaseException:
            self.close()
            raise
        return self

    def stop(self) -> None:
        if self._process is not None:
            self._process.stop()

    def kill(self) -> None:
        """End the server as a crash would."""
        if self._process is not None:
            self._process.kill()

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def close(self) -> None:
        """End the server and delete its data. The log stays."""
        try:
            self.kill()
        finally:
            if self._files is not None:
                self._files.cleanup()
            self._process = self._files = None

    def _start_afresh(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        self._files = self._create_files()
        for attempt in range(1, PORT_ATTEMPTS + 1):
            self._process = self._create_process(Path(self._files.name))
            try:
                self._launch()
                return
            except ServiceError:
                # Another program can take the port between free_port() and the server's bind.
                taken = "already in use" in self._process.output(since_start=True)
                if not taken or attempt == PORT_ATTEMPTS:
                    raise
                self.port = free_port()

    def _launch(self) -> None:
        # The log tells that this server is up; an open port might be somebody else's.
        self.process.start().wait_for_output(self.ready_message)

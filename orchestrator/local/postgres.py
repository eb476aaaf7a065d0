"""A private Postgres server."""

import os
import signal
import subprocess
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from orchestrator.local import programs
from orchestrator.local.accounts import Account, can_enter, hand_over, run_as, unprivileged_account
from orchestrator.local.errors import ServiceError
from orchestrator.local.process import Process
from orchestrator.local.server import HOST, Server

SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": "200",
    "fsync": "on",
    "timezone": "UTC",
}


class Postgres(Server):
    ready_message = "database system is ready to accept connections"

    @property
    def url(self) -> str:
        return f"postgresql://postgres:{self._password}@{HOST}:{self.port}/postgres"

    def kill(self) -> None:
        """End the server with no checkpoint, so that its next start runs crash recovery."""
        # Backends have process groups of their own: SIGKILL would miss them, and would leak
        # the server's shared memory.
        if self._process is not None:
            self._process.stop(using=signal.SIGQUIT)

    @cached_property
    def _programs(self) -> Path:
        return programs.require(programs.POSTGRES)

    @cached_property
    def _account(self) -> Account | None:
        # Chosen once: installing Postgres adds an account that would not own the files.
        return unprivileged_account()

    def _create_files(self) -> TemporaryDirectory[str]:
        account = self._account
        # Root's directories are often closed to other accounts, and are not ours to open up.
        places = (self.directory, Path(gettempdir()))
        parent = next((place for place in places if can_enter(account, place)), Path("/tmp"))
        files = TemporaryDirectory(prefix="postgres-", dir=parent)
        try:
            self._initdb(Path(files.name))
        except BaseException:
            files.cleanup()
            raise
        return files

    def _initdb(self, files: Path) -> None:
        account = self._account
        password = files / "password"
        password.write_text(self._password)
        hand_over(account, password)
        hand_over(account, files)
        try:
            subprocess.run(
                [
                    self._programs / "initdb",
                    f"--pgdata={files / 'data'}",
                    "--username=postgres",
                    f"--pwfile={password}",
                    "--auth=scram-sha-256",
                    "--encoding=UTF8",
                    "--locale=C",
                    "--no-sync",
                ],
                cwd=files,
                env=_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                check=True,
                **run_as(account),
            )
        except subprocess.CalledProcessError as error:
            raise ServiceError(f"initdb failed:\n{error.stderr}") from error
        except OSError as error:
            who = f" as {account.pw_name!r}" if account else ""
            raise ServiceError(f"Could not run initdb{who}: {error}") from error
        password.unlink()

    def _create_process(self, files: Path) -> Process:
        settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
        return Process(
            "Postgres",
            [self._programs / "postgres", "-D", files / "data", f"--port={self.port}", *settings],
            env=_environment(),
            log=self.directory / "postgres.log",
            cwd=files,
            account=self._account,
            # On SIGTERM, Postgres waits for every client to leave.
            stop_signal=signal.SIGINT,
        )


def _environment() -> dict[str, str]:
    inherited = ("PATH", "LD_LIBRARY_PATH")
    return {name: os.environ[name] for name in inherited if name in os.environ} | {"LC_ALL": "C"}

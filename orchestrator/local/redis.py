"""A private Redis server that keeps nothing on disk."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.local import programs
from orchestrator.local.process import Process
from orchestrator.local.server import HOST, Server


class Redis(Server):
    ready_message = "Ready to accept connections"

    @property
    def url(self) -> str:
        return f"redis://:{self._password}@{HOST}:{self.port}/0"

    def _create_files(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="redis-", dir=self.directory)

    def _create_process(self, files: Path) -> Process:
        # The password goes in a file because every account can read a command line.
        configuration = files / "redis.conf"
        configuration.write_text(
            f'bind {HOST}\nport {self.port}\nrequirepass {self._password}\nsave ""\nappendonly no\n'
        )
        return Process(
            "Redis",
            [programs.require(programs.REDIS) / "redis-server", configuration],
            env={**os.environ, "LC_ALL": "C"},
            log=self.directory / "redis.log",
            cwd=files,
        )

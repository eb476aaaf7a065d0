"""Records the stored databases anew: `.venv/bin/python -m tests.formats.record`.

It takes the release's code from git, and runs `recorder` in it, on a private Postgres.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from orchestrator import local
from tests.formats import DUMP
from tests.support import environment

RELEASE = "0848dc0"
HERE = Path(__file__).parent


def main():
    with tempfile.TemporaryDirectory(prefix="sagas-record-") as directory:
        code, servers, output = (Path(directory, name) for name in ("code", "servers", "output"))
        code.mkdir()
        servers.mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=environment.ROOT)
        subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
        shutil.copytree(HERE, code / "tests/formats")
        with local.services(servers, environ={}) as services:
            environment.point_at(services)
            subprocess.run(
                [sys.executable, "-c", _RECORD, output],
                cwd=code,
                env=os.environ | {"PYTHONPATH": str(code)},
                check=True,
            )
        # Tracebacks are stored with the failures.
        text = output.read_text().replace(str(code), "/app")
        for prefix in (sys.prefix, sys.base_prefix):
            text = text.replace(f"{prefix}/lib/", "/python/")
    DUMP.write_bytes(gzip.compress(text.encode(), mtime=0))


_RECORD = "import django; django.setup(); from tests.formats import recorder; recorder.main()"

if __name__ == "__main__":
    main()

"""Restate's server, from its makers' npm package."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.check import Unavailable

PACKAGE, VERSION = "@restatedev/restate-server", "1.8.1"

_HOME = Path(sys.prefix, f"restate-{VERSION}")


def find() -> Path | None:
    # The package's own command is a Node script that runs this file.
    return next(_HOME.glob(f"node_modules/{PACKAGE}-*/bin/restate-server"), None)


def install() -> None:
    if find():
        return
    if not (npm := shutil.which("npm")):
        raise Unavailable("its server is installed with npm, which is not on PATH")
    print(f"Installing {PACKAGE} {VERSION} into {_HOME}", file=sys.stderr)
    # The one install script among its dependencies reports the download to a third party.
    options = ["--ignore-scripts", "--no-audit", "--no-fund", f"--prefix={_HOME}"]
    done = subprocess.run([npm, "install", *options, f"{PACKAGE}@{VERSION}"], stdout=sys.stderr)
    if done.returncode or not find():
        raise Unavailable(f"npm could not install {PACKAGE} {VERSION} for this platform")

"""Moves the benchmark into a network namespace that has only loopback.

As a program, this brings loopback up and then becomes Python with the given arguments.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from typing import NoReturn

import psutil

from benchmarks.check import Unavailable

_OUTER = "BENCH_OUTER_NETWORK"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def is_isolated() -> bool:
    if _OUTER not in os.environ or os.environ[_OUTER] == _namespace():
        return False
    return [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]


def require() -> None:
    if sys.platform != "linux" or not shutil.which("unshare"):
        raise Unavailable("its server needs a network namespace, which takes Linux and unshare")
    test = f"import sys, {__name__} as here; sys.exit(not here.is_isolated())"
    done = subprocess.run(_command(["-c", test]), env=_env(), capture_output=True, text=True)
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or ["it has more than loopback"])[-1]
        raise Unavailable(f"its server needs a network namespace, and none can be made: {reason}")


def enter(arguments: list[str]) -> NoReturn:
    """Replace this process with Python and these arguments, inside a new namespace."""
    os.execvpe("unshare", _command(arguments), _env())


def _command(arguments: list[str]) -> list[str]:
    # Postgres refuses to run as root, so an ordinary user must not be mapped to it.
    user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    return ["unshare", "--net", *user, sys.executable, "-P", "-m", __name__, *arguments]


def _env() -> dict[str, str]:
    root = os.path.dirname(os.path.dirname(__file__))
    return {**os.environ, _OUTER: _namespace(), "PYTHONPATH": root}


def _namespace() -> str:
    return os.readlink("/proc/self/ns/net")


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    os.execv(sys.executable, [sys.executable, "-P", *sys.argv[1:]])

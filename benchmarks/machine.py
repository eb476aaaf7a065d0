"""The hardware and versions behind a report."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Collection
from importlib.metadata import version

import psutil
from redis import Redis

from benchmarks.contenders import Family
from benchmarks.peers.journal import program
from benchmarks.runner import Runner

_PACKAGES = {"dbos": ["dbos"], "restate": ["restate-sdk", "uvicorn"]}


def describe(runner: Runner, families: Collection[Family]) -> dict[str, str]:
    with Redis.from_url(runner.services.redis_url) as redis:
        redis_version = str(redis.info("server")["redis_version"])
    packages = ["django", "celery", "psycopg"]
    packages += [name for family in sorted(families) for name in _PACKAGES.get(family, ())]
    return {
        "cores": f"{os.cpu_count()} {_processor()}",
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.release()}",
        "python": platform.python_version(),
        "postgres": runner.server.version,
        "redis": redis_version,
        **{package: version(package) for package in packages},
        **({"restate-server": program.VERSION} if "restate" in families else {}),
    }


def _processor() -> str:
    if not shutil.which("lscpu"):
        return platform.machine()
    listing = subprocess.run(["lscpu"], capture_output=True, text=True).stdout
    return " ".join([platform.machine(), *re.findall(r"^\s*Model name:\s*(.+)", listing, re.M)[:1]])

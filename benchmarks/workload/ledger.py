"""The external service's record of the calls that it served: a file, so it needs no connection."""

import os
import struct
import time
from functools import cache

_CALL = struct.Struct("q8sd")


def write(saga: int, name: str) -> None:
    os.write(_file(), _CALL.pack(saga, name.encode(), time.time()))


def count() -> int:
    return os.fstat(_file()).st_size // _CALL.size


def read(*, after: int = 0) -> list[tuple[int, str, float]]:
    calls = os.pread(_file(), (count() - after) * _CALL.size, after * _CALL.size)
    return [(saga, name.rstrip(b"\0").decode(), at) for saga, name, at in _CALL.iter_unpack(calls)]


@cache
def _file() -> int:
    return os.open(os.environ["BENCH_LEDGER"], os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)

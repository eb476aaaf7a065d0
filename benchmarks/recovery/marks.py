"""Steps tell the trial through Redis that they have begun, so that nothing polls."""

import os
from functools import cache
from typing import Any

from redis import Redis

from orchestrator.local import ServiceError

PATIENCE = 60


@cache
def _redis() -> Any:
    return Redis.from_url(os.environ["REDIS_URL"], socket_timeout=2 * PATIENCE)


def leave(sample: str) -> int:
    """Returns how many executions the sample has now had."""
    count: int = _redis().incr(f"executions:{sample}")
    _redis().rpush(f"began:{sample}", os.getpid())
    return count


def wait_for(sample: str) -> int:
    """Returns the id of the process in which the sample's next execution began."""
    if (mark := _redis().blpop(f"began:{sample}", timeout=PATIENCE)) is None:
        raise ServiceError(f"The work of {sample} did not begin within {PATIENCE} s.")
    return int(mark[1])

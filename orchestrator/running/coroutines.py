"""One event loop for each process, so that `async def` code can share its clients."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from asgiref.sync import SyncToAsync, async_to_sync

from orchestrator.running.threads import Threads

T = TypeVar("T")

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}
readers = Threads("saga-read", keep_connections=True)


def run(call: Awaitable[T]) -> T:
    """Wait for it on this thread, where its calls of Django's async ORM run too."""

    async def wait() -> T:
        return await call

    # Where asgiref looks for a loop, before it makes one for this call alone.
    here = SyncToAsync.threadlocal
    here.main_event_loop, here.main_event_loop_pid = _loop(), os.getpid()
    try:
        return async_to_sync(wait)()
    finally:
        here.main_event_loop = here.main_event_loop_pid = None


def off_loop(query: Callable[[], T]) -> T:
    """For the engine's own short queries, which Django refuses on an event loop's thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return readers.submit(query).result()
    return query()


def _loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=_turn, args=(loop,), name="saga-loop", daemon=True).start()
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()
        return loop


def _turn(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these out of a task, and every other call would then hang.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()

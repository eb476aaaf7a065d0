"""Reading all the services' databases at once, without waiting long for any."""

import os
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from threading import Thread
from typing import Any, Generic, TypeVar

from django.db import Error, connections

from orchestrator.store import db, outbox

T = TypeVar("T")

PATIENCE = 2.0
# Nothing can interrupt a read of a frozen server, so each one costs a thread until it thaws.
_ASK_AGAIN_AFTER = 30.0

_hanging: dict[str, tuple[Future[Any], float]] = {}
os.register_at_fork(after_in_child=_hanging.clear)


@dataclass
class Answers(Generic[T]):
    """By alias. A database without the engine's tables is in neither."""

    found: dict[str, T] = field(default_factory=dict)
    unreachable: list[str] = field(default_factory=list)


def ask_each(read: Callable[[str], T], among: Collection[str] | None = None) -> Answers[T]:
    """Call `read(alias)` for each database. It sees only what has been committed."""
    aliases = [alias for alias in db.aliases() if among is None or alias in among]
    asked = {alias: _ask(read, alias) for alias in aliases if not _hangs(alias)}
    wait(asked.values(), timeout=PATIENCE)
    answers = Answers[T]()
    for alias in aliases:
        future = asked.get(alias)
        if future is not None and not future.done():
            _hanging[alias] = future, time.monotonic()
            future = None
        if future is None or isinstance(future.exception(), Error):
            answers.unreachable.append(alias)
        else:
            answers.found |= future.result()
    return answers


def _hangs(alias: str) -> bool:
    if (known := _hanging.get(alias)) is None:
        return False
    return not known[0].done() and time.monotonic() < known[1] + _ASK_AGAIN_AFTER


def _ask(read: Callable[[str], T], alias: str) -> Future[dict[str, T]]:
    future: Future[dict[str, T]] = Future()

    def answer() -> dict[str, T]:
        return {alias: read(alias)} if outbox.exists(using=alias) else {}

    def on_own_connection() -> dict[str, T]:
        try:
            with db.transaction(alias):
                db.run(f"SET LOCAL statement_timeout = {int(PATIENCE * 2000)}", using=alias)
                return answer()
        finally:
            connections.close_all()

    def settle() -> None:
        try:
            future.set_result(on_own_connection())
        except BaseException as error:
            future.set_exception(error)

    if connections[alias].in_atomic_block and not db.in_transaction(alias):
        future.set_result(answer())  # a TestCase never commits, so only its own thread sees rows
    else:
        Thread(target=settle, name=f"saga-read-{alias}", daemon=True).start()
    return future

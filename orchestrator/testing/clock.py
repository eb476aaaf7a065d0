"""A clock that a test can move, for Python and for the SQL that this thread sends."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import time_machine
from django.db import connections

from orchestrator.store import db

_NOW = re.compile(r"\b(?:statement_timestamp|clock_timestamp|now)\(\)", re.IGNORECASE)


class Clock:
    """It keeps ticking between moves."""

    def __init__(self) -> None:
        self.offset = 0.0
        self._stack = ExitStack()
        self._traveller: Any = None

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._stack:
            for alias in db.aliases():
                self._stack.enter_context(connections[alias].execute_wrapper(self._shifted))
            yield

    def move(self, seconds: float) -> None:
        if seconds <= 0:
            return
        if self._traveller is None:
            # Until the first move it is left alone, for tests that set the time themselves.
            self._traveller = self._stack.enter_context(time_machine.travel(time.time()))
            time.time()  # it starts to tick only when it is first read
        self.offset += seconds
        self._traveller.shift(seconds)

    def _shifted(self, execute: Callable[..., Any], sql: Any, *rest: Any) -> Any:
        if self.offset and isinstance(sql, str):
            sql = _NOW.sub(rf"(\g<0> + interval '{self.offset:.6f} seconds')", sql)
        return execute(sql, *rest)

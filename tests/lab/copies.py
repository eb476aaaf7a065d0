"""One saga under many names.

The engine touches only the sagas whose definition its process has. So a process that defines one
copy runs the same statements every time, whatever earlier crashes left behind. A worker that
includes this module defines the copies named in LAB_COPIES.
"""

import os

from orchestrator import Locks, Saga, step
from tests.lab.script import Script, perform


class Original(Saga[Script]):
    locks = Locks(lambda self: self.context.key)

    @step(db="inventory", queue="inventory")
    def a(self) -> str:
        return perform(self, "a", db="inventory")

    @a.undo
    def undo_a(self, result: str) -> None:
        perform(self, "undo_a", db="inventory", got=result)

    @step(external=True, queue="payment")
    def b(self) -> str:
        return perform(self, "b")

    @b.undo
    def undo_b(self, result: str | None) -> None:
        perform(self, "undo_b", got=result)

    @step(db="default", queue="payment", no_undo=True)
    def c(self) -> None:
        perform(self, "c", db="default")


def define(name):
    return type(name, (Original,), {"name": name})


for _name in os.environ.get("LAB_COPIES", "").split():
    define(_name)

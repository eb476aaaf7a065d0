"""A saga that starts another. Workers get it through --include."""

from orchestrator import Rejected, Retry, Saga, step
from tests.lab.sagas import Local
from tests.lab.script import Script


class Starter(Saga[str]):
    name = "starter"

    @step(db="inventory", no_undo=True, retry=Retry(attempts=1))
    def begin(self) -> None:
        using = None if self.input == "forget" else "inventory"
        Local.start(Script(), key=f"child of {self.context.key}", using=using)
        if self.input == "refuse":
            raise Rejected("no")

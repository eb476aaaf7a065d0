from orchestrator import Saga, step
from tests.lab.script import Script, perform


def saga(name, *steps, version=1):
    """The first step is on the inventory queue, and the others on the payment queue."""
    queues = ["inventory"] + ["payment"] * (len(steps) - 1)
    members = {step: _step(step, queue) for step, queue in zip(steps, queues, strict=True)}
    return type(f"{name}_{version}", (_Release,), {"name": name, "version": version, **members})


class _Release(Saga[Script]):
    pass


def _step(name, queue):
    def action(self) -> None:
        perform(self, name, db="inventory")

    return step(db="inventory", queue=queue, no_undo=True)(action)

"""Steps that go on with no attempt of their own: waits, callbacks and undo-only steps."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.api import definitions
from orchestrator.api.run import Run
from orchestrator.authoring.definition import Definition
from orchestrator.authoring.step_code import Code
from orchestrator.core.plan import StepPlan
from orchestrator.core.state import Phase


@dataclass(frozen=True)
class Stop:
    definition: Definition
    step: StepPlan
    answered: bool = False  # a signal or a callback's result was sent for it

    @property
    def owner(self) -> str:
        return self.definition.plan.name

    @property
    def label(self) -> str:
        return f"{self.owner}.{self.step.name}"

    @property
    def code(self) -> Code:
        return self.definition.code[self.step.name]


def passed(run: Run) -> Iterator[Stop]:
    """The waits and undo-only steps that it has got past, and that have something to undo."""
    definition = definitions.started_on(run._saga)
    for step in definition.plan.steps:
        progress = run._state.steps.get(step.name)
        over = progress and progress.phase is Phase.ACTING and progress.over
        if over and step.undo and (step.wait or not step.acts):
            yield Stop(definition, step)

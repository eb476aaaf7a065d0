"""What a person is told to do about a repeat leaves the books right."""

import pytest

from orchestrator.api.holds import _repair
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.retry import Retry
from orchestrator.core.values import Ref
from tests.core.scenario import DONE, EXTERNAL, GAVE_UP, REMOTE, Scenario, step, wait

CHARGE = Ref("charge")


@pytest.mark.parametrize(
    ("undone", "advice"),
    [(False, "leave the other to its undo"), (True, "nothing of it still stands")],
)
def test_a_success_that_repeats_what_a_person_has_done(undone, advice):
    charge = step("charge", policy=REMOTE, undo=EXTERNAL, check=Retry())
    saga = Scenario(charge, wait("approval", "charge"))
    for job in (CHARGE, CHARGE.check):
        saga.run(job, o.Send("charge", "{}"))
        saga.report(job, GAVE_UP)
    saga.resolve(CHARGE, True)
    saga.send(t.Cancel())
    if undone:
        saga.run(CHARGE.undo(), DONE)
    saga.send(t.Reply(CHARGE, "done"))

    (hold,) = saga.state.holds
    assert advice in _repair(saga.state, hold, charge)

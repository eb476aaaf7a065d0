import pytest

from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.decide import decide
from orchestrator.core.plan import Plan, Policy, StepPlan
from orchestrator.core.state import Failure, Op, Ref, State

REMOTE = Policy(external=True)
PLAN = Plan(
    name="race",
    version=1,
    restarts=1,
    steps=(
        StepPlan(name="hold", policy=REMOTE, undo=REMOTE),
        StepPlan(name="save", policy=Policy(db="default")),
    ),
)


@pytest.mark.parametrize(
    ("found", "generation", "status"), [(True, 1, "running"), (None, 0, "compensated")]
)
def test_a_saga_starts_over_only_if_no_action_in_doubt_can_still_land(found, generation, status):
    state = decide(PLAN, State(), t.Start("id"), 0.0).state
    for job, outcome in [
        (Ref("hold"), o.Errored(Failure("timeout"))),
        (Ref("save"), o.Refused(Failure("stale", restart=True))),
        (Ref("hold", Op.UNDO), o.Done(found=found)),
    ]:
        for trigger in (t.Claim(job, "worker"), t.Report(job, "worker", outcome)):
            state = decide(PLAN, state, trigger, 0.0).state

    assert (state.generation, state.status) == (generation, status)

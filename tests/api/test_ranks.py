"""The order in which a queue's backlog is served. No worker runs here."""

from datetime import timedelta

import pytest

from orchestrator import Saga, sleep, step, wait_for
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.values import Failure, Op, Ref
from orchestrator.execution import transitions
from orchestrator.models import StepRun

pytestmark = pytest.mark.django_db(transaction=True)

LOCAL = {"db": "default", "no_undo": True}


def apply(run, *triggers):
    for trigger in triggers:
        transitions.transact([str(run.id)], transitions.applying(str(run.id), trigger))
    return run


def attempted(run, job, outcome):
    return apply(run, t.Claim(job, "worker"), t.Report(job, "worker", outcome))


def in_turn(*runs, status="ready"):
    keys = {str(run.id): run.key for run in runs}
    rows = StepRun.objects.filter(status=status).order_by("rank", "due_at")
    return [keys[str(saga_id)] for saga_id in rows.values_list("saga_id", flat=True)]


def two_steps():
    class Trial(Saga):
        name = "trial"

        @step(**LOCAL)
        def first(self) -> None: ...

        @step(**LOCAL)
        def second(self) -> None: ...

    return Trial


@pytest.mark.parametrize("outcome", [o.Done(), o.NotYet(Failure("busy"))])
def test_a_saga_that_has_had_a_turn_passes_its_equals_and_no_higher_priority(outcome):
    trial = two_steps()
    older, begun = (trial.start({}, key=key) for key in ("older", "begun"))
    attempted(begun, Ref("first"), outcome)
    higher = trial.start({}, key="higher", priority=1)

    assert in_turn(older, begun, higher) == ["higher", "begun", "older"]


@pytest.mark.parametrize("wait", [lambda: wait_for("go"), lambda: sleep(timedelta(microseconds=1))])
def test_a_wait_is_no_turn_on_a_queue(wait):
    class Waiting(Saga):
        name = "waiting"
        pause = wait()

        @step(**LOCAL)
        def work(self) -> None: ...

    older = two_steps().start({}, key="older")
    waited = Waiting.start({}, key="waited")
    apply(waited, t.Signal("go", "null"), t.Tick())

    assert in_turn(older, waited) == ["older", "waited"]


def test_only_a_fan_outs_first_hundred_items_go_ahead():
    class Wide(Saga):
        name = "wide"

        @step(**LOCAL, for_each=lambda self: range(102), concurrency=102)
        def work(self, item: int) -> None: ...

    older = two_steps().start({}, key="older")
    wide = Wide.start({}, key="wide")
    attempted(wide, Ref("work", Op.PREPARE), o.Planned(items=tuple(map(str, range(102)))))

    assert in_turn(older, wide) == [*["wide"] * 100, "older", "wide", "wide"]


def test_at_a_limit_a_saga_that_has_had_a_turn_waits_like_any_other():
    trial = two_steps()
    older, begun = (trial.start({}, key=key) for key in ("older", "begun"))
    apply(older, t.WaitAtGate(Ref("first"), "limit"))
    apply(attempted(begun, Ref("first"), o.Done()), t.WaitAtGate(Ref("second"), "limit"))

    assert in_turn(older, begun, status="held") == ["older", "begun"]

"""What a saga's history adds to the statistics."""

from orchestrator.core import tally
from orchestrator.core.retry import Retry
from orchestrator.core.values import Ref
from tests.core.scenario import DONE, EXTERNAL, GAVE_UP, REFUSED, TIMEOUT, Scenario, pivot, step

PAY = Ref("pay")


def counted(saga):
    entries = tally.of_events(saga.plan, saga.history, 7.0)
    return [(measure, name, seconds) for measure, _, name, seconds in entries]


def test_retries_are_counted_by_step_and_an_ending_with_its_duration():
    saga = Scenario(step("pay"), step("save", "pay"))
    saga.run(PAY, TIMEOUT, DONE)
    saga.run(Ref("save"), REFUSED)

    assert counted(saga) == [("retry", "pay", 0), ("compensated", "", 7)]


def test_settling_and_checking_are_no_retries():
    saga = Scenario(step("save"), pivot("pay", "save", policy=EXTERNAL, check=Retry()))
    saga.run(Ref("save"), GAVE_UP, DONE)
    saga.run(PAY, GAVE_UP)
    saga.run(PAY.check, TIMEOUT, DONE)

    assert counted(saga) == [("completed", "", 7)]


def test_a_pivot_fails_only_if_it_is_what_failed():
    for name in ("hold", "save"):
        saga = Scenario(step(name), pivot("pay", name))
        saga.run(Ref(name), REFUSED)
        assert counted(saga) == [("compensated", "", 7)]

    saga = Scenario(pivot("pay"))
    saga.run(PAY, REFUSED)
    assert counted(saga) == [("pivot_failure", "pay", 0), ("compensated", "", 7)]


def test_a_pivot_in_doubt_fails_once_whatever_a_person_then_says():
    saga = Scenario(pivot("pay", policy=EXTERNAL))
    saga.run(PAY, GAVE_UP)
    saga.resolve(PAY, False)

    assert [measure for measure, _, _ in counted(saga)] == [
        "pivot_failure",
        "failed",
        "compensated",
    ]

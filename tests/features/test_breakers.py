from itertools import pairwise

import pytest

from tests.features.sagas.protection import (
    COOLDOWN,
    Broken,
    BrokenElsewhere,
    Flaky,
    FlakyElsewhere,
    Guarded,
    Paired,
)
from tests.features.tools import all_calls, noted, start, waiting
from tests.lab.script import calls, open_gate, trace
from tests.lab.tools import finish, kinds, reached
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("workers")


def one_by_one(saga, *behaviours):
    return [finish(start(saga, key=f"f{n}", call=b)) for n, b in enumerate(behaviours)]


@pytest.mark.parametrize("failure", ["error", "again"])
def test_failures_on_two_workers_open_the_breaker_for_both(failure):
    finish(start(Broken, key="here", call=failure))
    finish(start(BrokenElsewhere, key="there", call=failure))

    held = [start(saga, key=f"{saga.name}{n}") for saga in (Broken, BrokenElsewhere) for n in "123"]

    assert all("attempt_started" not in kinds(waiting(run)) for run in held)
    assert len(all_calls()) == len({call.pid for call in all_calls()}) == 2
    assert "held by breaker:features.broken" in held[0].timeline()
    assert finish(start(Paired)).status == "completed"


@pytest.mark.parametrize("answer", ["reject", "apply"])
def test_an_answer_between_failures_keeps_it_closed(answer):
    runs = one_by_one(Broken, "error", answer, answer, answer, "error", "apply")

    assert runs[-1].status == "completed"
    assert not any("held" in kinds(run) for run in runs)


def test_a_held_saga_can_be_cancelled():
    one_by_one(Broken, "error", "error")
    run = waiting(start(Broken))

    run.cancel()

    assert (finish(run).status, trace("k")) == ("compensated", [])


def test_one_probe_goes_through_and_its_success_lets_the_rest_follow():
    one_by_one(Flaky, "error", "error")
    runs = [
        start(saga, key=f"k{n}", call="wait:go")
        for n, saga in enumerate([Flaky, FlakyElsewhere] * 3)
    ]
    probe = wait_until(lambda: all_calls()[2:])[0]
    for run in runs:
        if run.key != probe.key:
            waiting(run)
    assert len(all_calls()) == 3
    assert probe.at - all_calls()[1].at >= COOLDOWN

    open_gate("go")

    assert {finish(run).status for run in runs} == {"completed"}
    assert len(all_calls()) == 8


def test_failed_probes_spend_no_attempts_and_each_starts_another_cooldown():
    one_by_one(Flaky, "error", "error")

    run = finish(start(Flaky, call=["error", "again", "apply"]))

    assert (run.status, [call.detail["attempt"] for call in calls("k")]) == ("completed", [1, 1, 1])
    assert all(b.at - a.at >= COOLDOWN for a, b in pairwise(all_calls()[1:]))


def test_cancelling_the_probes_saga_does_not_leave_the_breaker_stuck():
    one_by_one(Flaky, "error", "error")
    probe = start(Flaky, key="probe", call="wait:go error")
    reached("probe", "call")
    run = waiting(start(Flaky))

    probe.cancel()
    noted(probe, "turned")
    open_gate("go")

    assert (finish(probe).status, finish(run).status) == ("compensated", "completed")


def test_sagas_behind_both_a_limit_and_a_breaker_all_come_through():
    one_by_one(Guarded, "error", "error")

    runs = [start(Guarded, key=f"k{n}") for n in range(6)]

    assert {finish(run).status for run in runs} == {"completed"}
    assert len(all_calls()) == 8

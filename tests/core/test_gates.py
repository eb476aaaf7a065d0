import random

import pytest

from orchestrator.core.gates import Gate, Rule


def try_enter(gate, job, now):
    gate.refresh(now)
    if admitted := gate.admits(now, called=False):
        gate.enter(job, now)
    return admitted


@pytest.mark.parametrize("seed", range(5))
def test_no_window_holds_more_starts_than_the_rate(seed):
    rng, gate = random.Random(seed), Gate(Rule(rate=20, per=1.0))
    tries = sorted(rng.uniform(0, 10) for _ in range(2000))

    starts = [now for now in tries if try_enter(gate, "job", now)]

    assert all(later - first >= 1.0 for first, later in zip(starts, starts[20:], strict=False))
    assert len(starts) >= 190


def test_a_breaker_opens_lets_one_probe_through_and_closes():
    gate = Gate(Rule(failures=2, cooldown=5.0))
    for healthy in (False, True, False):
        gate.leave("job", healthy, 0.0)
    assert try_enter(gate, "slow", 0.0)

    gate.leave("job", False, 1.0)
    gate.leave("slow", True, 2.0)
    assert not try_enter(gate, "early", 5.9)
    assert [try_enter(gate, job, 6.0) for job in ("probe", "second")] == [True, False]

    gate.leave("probe", False, 7.0)
    assert [try_enter(gate, "probe", now) for now in (11.9, 12.0)] == [False, True]
    gate.leave("probe", True, 13.0)
    assert gate.blank


def test_a_lost_probe_makes_way_for_another():
    gate = Gate(Rule(failures=1, cooldown=1.0))
    gate.leave("job", False, 0.0)
    assert try_enter(gate, "probe", 1.0)

    gate.leave("probe", None, 2.0)

    assert try_enter(gate, "next", 2.0)
    assert gate.probe == "next"

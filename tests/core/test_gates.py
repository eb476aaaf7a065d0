import random

import msgspec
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


def test_a_concurrency_limit_has_room_again_when_a_job_leaves():
    gate = Gate(Rule(at_once=3))

    assert [try_enter(gate, job, 0.0) for job in "abcd"] == [True, True, True, False]
    gate.leave("b", False, 0.0)

    assert gate.room(0.0) == 1
    assert not gate.blank


def test_a_rate_is_per_second_unless_it_says_otherwise():
    gate = Gate(Rule(rate=1))

    tries = [try_enter(gate, "job", now) for now in (0.0, 0.99, 1.05)]

    assert tries == [True, False, True]


def test_entries_within_a_fiftieth_of_the_window_are_remembered_as_one():
    gate = Gate(Rule(rate=10, per=100.0))

    for now in (5.0, 6.0, 7.0, 8.0, 20.0, 21.0, 22.0):
        assert try_enter(gate, "job", now)

    assert gate.recent == [(7.0, 3), (10.0, 1), (22.0, 3)]
    assert [try_enter(gate, "job", now) and gate.room(now) for now in (106.0, 107.0)] == [2, 4]


def test_an_entry_is_never_forgotten_early():
    gate = Gate(Rule(rate=2, per=1.0))
    assert all(try_enter(gate, "job", now) for now in (0.0, 0.01))

    assert not try_enter(gate, "job", 1.005)


def test_a_stored_gate_knows_its_probe():
    gate = Gate(Rule(failures=1), open_until=0.0)
    gate.enter("probe", 1.0)
    gate = msgspec.json.decode(msgspec.json.encode(gate), type=Gate)

    gate.leave("probe", True, 2.0)

    assert gate.blank


def test_a_limit_that_has_been_lowered_admits_nobody_until_it_is_kept():
    gate = Gate(Rule(at_once=1), running={"a", "b"})

    assert not gate.admits(0.0, called=True)
    assert not gate.admits(0.0, called=False)


def test_a_newcomer_neither_passes_the_queue_nor_takes_a_called_jobs_place():
    assert not Gate(Rule(at_once=1), queued=True).admits(0.0, called=False)
    gate = Gate(Rule(at_once=1), called={"first": 0.0})

    assert not gate.admits(0.0, called=False)
    assert gate.admits(0.0, called=True)
    assert gate.enter("first", 0.0) is False
    assert not gate.admits(0.0, called=True)
    assert not gate.called


def test_a_called_job_keeps_its_place_for_five_seconds():
    gate = Gate(Rule(at_once=1), called={"cancelled": 10.0})

    assert gate.wake_at(10.0) == 15.0
    assert [try_enter(gate, "next", now) for now in (14.9, 15.0)] == [False, True]
    gate.called["another"] = 15.0
    gate.refresh(60.0)
    assert not gate.called


@pytest.mark.parametrize(("at_once", "places"), [(10, 7), (1000, 253), (None, 253)])
def test_a_gate_calls_what_it_has_room_for_but_at_most_256(at_once, places):
    gate = Gate(Rule(at_once=at_once), called=dict.fromkeys("abc", 0.0))
    assert gate.places_to_call(0.0) == 0

    gate.queued = True

    assert gate.places_to_call(0.0) == places


def test_a_gate_with_no_limit_admits_newcomers_beside_all_that_it_has_called():
    gate = Gate(Rule(failures=1), called={str(n): 0.0 for n in range(256)})

    assert gate.admits(0.0, called=False)
    assert gate.room(0.0) - len(gate.called) == 256


def test_a_rate_wakes_when_it_has_room_for_its_queue_or_else_when_it_can_forget():
    gate = Gate(Rule(rate=3, per=10.0), recent=[(1.0, 1), (2.0, 1), (3.0, 1)])
    assert gate.wake_at(3.0) == 13.0

    gate.queued = True

    assert gate.wake_at(3.0) == 11.0


def test_an_open_breaker_wakes_only_for_a_queue_and_only_once():
    gate = Gate(Rule(failures=1, cooldown=5.0), queued=True)
    assert gate.wake_at(0.0) is None
    gate.leave("job", False, 1.0)

    assert [gate.wake_at(now) for now in (1.0, 6.0, 7.0)] == [6.0, None, None]
    gate.queued = False
    assert gate.wake_at(1.0) is None


def test_only_the_probe_speaks_for_a_half_open_breaker():
    gate = Gate(Rule(failures=1, cooldown=1.0))
    gate.leave("job", False, 0.0)
    assert gate.enter("probe", 1.0)

    for straggler in ("early", "slow"):
        gate.leave(straggler, True, 1.5)

    assert (gate.probe, gate.open_until) == ("probe", 1.0)


@pytest.mark.parametrize(("limit", "before"), [(3, 2), (3, 7), (1000, 999)])
def test_a_breaker_opens_once_it_has_counted_enough_failures(limit, before):
    gate = Gate(Rule(failures=limit), failures=before)

    gate.leave("job", False, 4.0)

    assert gate.open_until == 4.0

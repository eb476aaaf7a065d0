"""The attempt rules: what counts against the budget, what leaves doubt, and how long to pause."""

from datetime import timedelta

import pytest

from orchestrator.core import outcomes as o
from orchestrator.core import tries
from orchestrator.core.plan import Policy
from orchestrator.core.retry import Retry
from orchestrator.core.state import Tries
from orchestrator.core.values import Failure

ERROR = Failure("error")
RETRY = Retry(attempts=3, backoff=timedelta(seconds=100), max_backoff=timedelta(hours=1))
FIRST = tries.begin(Tries(), now=0.0, shared=False)


def judged(outcome, so_far=FIRST, calls=True, **options):
    return tries.judge(so_far, outcome, RETRY, calls=calls, seed="seed", **options)


@pytest.mark.parametrize(
    ("outcome", "counted", "doubt", "again"),
    [
        (o.Refused(ERROR), True, False, False),
        (o.GaveUp(ERROR), True, True, False),
        (o.Unstorable(ERROR), True, True, False),
        (o.Expired(), True, False, False),
        (o.NotYet(ERROR), True, False, True),
        (o.Errored(ERROR), True, True, True),
        (o.Lost(), True, True, True),
        (o.Disrupted(ERROR), False, False, True),
        (o.Disrupted(ERROR, began=True), False, True, True),
    ],
)
def test_what_each_outcome_means(outcome, counted, doubt, again):
    setback = judged(outcome)

    assert (setback.counted, setback.doubt, setback.pause is not None) == (counted, doubt, again)
    assert setback.alone is isinstance(outcome, o.Lost)
    assert not judged(outcome, calls=False).doubt


@pytest.mark.parametrize(("attempts", "again"), [(2, True), (3, False), (4, False)])
def test_attempts_run_out_unless_they_are_endless(attempts, again):
    so_far = Tries(attempts=attempts, executions=attempts)

    assert (judged(o.Errored(ERROR), so_far).pause is not None) is again
    assert judged(o.Errored(ERROR), so_far, endless=True).pause is not None


@pytest.mark.parametrize(("after", "pause"), [(7.0, 7.0), (0.25, 0.25), (-1.0, 0.0)])
def test_a_service_may_say_when_to_come_back(after, pause):
    assert judged(o.NotYet(ERROR, after)).pause == pause


def test_the_pause_grows_with_the_attempts_that_counted():
    so_far = Tries(attempts=2, executions=9)
    assert 100 <= judged(o.Errored(ERROR), so_far).pause <= 200


@pytest.mark.parametrize("attempts", [1, 2, 3, 4])
def test_a_probe_that_fails_is_taken_off_the_count(attempts):
    probe = Tries(attempts=attempts, executions=9, probe=True)

    setback = judged(o.Errored(ERROR), probe)

    assert tries.after(probe, setback).attempts == attempts - 1
    assert (setback.pause is None) is (attempts > RETRY.attempts)


def test_an_outage_is_tried_again_within_eight_seconds():
    for executions in range(5, 30):
        so_far = Tries(attempts=1, executions=executions)
        assert 4 <= judged(o.Disrupted(ERROR), so_far).pause <= 8


@pytest.mark.parametrize(
    ("outcome", "probe", "limit"),
    [(o.Disrupted(ERROR, began=True), False, 5), (o.Errored(ERROR), True, 100)],
)
def test_outages_and_probes_are_forgiven_but_not_for_ever(outcome, probe, limit):
    def counts(forgiven):
        return judged(outcome, Tries(attempts=2, executions=2 + forgiven, probe=probe)).counted

    assert [counts(n) for n in (limit - 1, limit, limit + 1)] == [False, True, True]


def test_a_job_that_was_lost_in_company_runs_again_at_once_by_itself_and_for_free():
    last = Tries(attempts=3, executions=3, shared=True)

    setback = judged(o.Lost(), last)

    assert (setback.error, setback.pause) == (tries.LOST, 0)
    after = tries.after(last, setback)
    assert (after.attempts, after.alone, after.doubt) == (2, True, True)
    assert tries.after(after, judged(o.NotYet(ERROR))).alone
    assert judged(o.Lost(ERROR)).error == ERROR


def test_one_of_a_crowd_gets_a_second_chance_in_a_crowd():
    first = tries.begin(Tries(), now=0.0, shared=True, crowded=True)
    second = tries.begin(first, now=0.0, shared=True, crowded=True)

    assert [judged(o.Lost(), each).alone for each in (first, second)] == [False, True]


@pytest.mark.parametrize("before", [0, 2, 5])
def test_a_claim_that_never_started_costs_nothing(before):
    so_far = Tries(attempts=before, executions=before + 2)

    assert tries.hand_back(tries.begin(so_far, now=0.0, shared=False)) == so_far


def test_a_keys_age_counts_from_the_first_attempt_that_may_have_left_a_trace():
    policy = Policy(external=True, timeout=10, key_window=100)
    clean = tries.begin(FIRST, now=50.0, shared=False)
    doubtful = tries.begin(tries.after(clean, judged(o.Errored(ERROR))), now=90.0, shared=False)

    assert [tries.key_expired(doubtful, policy, now) for now in (140, 141)] == [False, True]
    assert not tries.key_expired(clean, policy, 1000)


def test_any_answer_shows_a_breaker_that_the_service_is_up():
    outcomes = o.Done(), o.Refused(ERROR), o.Errored(ERROR), o.NotYet(ERROR), o.Lost()

    assert list(map(tries.shows_health, outcomes)) == [True, True, False, False, None]

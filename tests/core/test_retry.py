from datetime import timedelta

import pytest

from orchestrator.core.retry import Retry, spread
from orchestrator.errors import DefinitionError


def test_backoff_doubles_up_to_its_cap_and_is_spread():
    retry = Retry(attempts=100)

    for failures, backoff in [(0, 0.5), (1, 0.5), (2, 1.0), (5, 8.0), (11, 300.0), (9999, 300.0)]:
        pauses = [retry.pause(failures, seed=str(seed)) for seed in range(200)]
        assert backoff * 0.5 <= min(pauses) < backoff * 0.55
        assert backoff * 0.95 < max(pauses) <= backoff


def test_the_spread_is_fine_enough_to_keep_a_crowd_apart():
    assert len({spread(str(seed)) for seed in range(1000)}) > 950


@pytest.mark.parametrize(
    "options",
    [
        {"attempts": 0},
        {"attempts": -1},
        {"attempts": 2.5},
        {"backoff": 1},
        {"backoff": timedelta(seconds=-1)},
        {"max_backoff": timedelta(seconds=-1)},
    ],
)
def test_a_budget_that_makes_no_sense_is_refused(options):
    with pytest.raises(DefinitionError):
        Retry(**options)


def test_one_attempt_and_no_pause_are_allowed():
    assert Retry(attempts=1, backoff=timedelta(0)).pause(3, seed="any") == 0

"""Requests and results that come after the saga has stopped waiting for them."""

import time

import pytest

from orchestrator import callback
from orchestrator.testing import Violation, explore
from tests.testing.bank import Sale, provider
from tests.testing.desk import Printed, Remedied, Silent, desk

pytestmark = pytest.mark.django_db(databases="__all__")


def print_it(run):
    callback(desk.token).succeed(provider.charge(100, key="print"))


def exploring(saga, **options):
    """Also returns the last schedule's calls and history, and for how long it ran."""
    seen = {}

    def start(sagas):
        provider.__init__()
        saga.start(100, key="k")
        seen.update(sagas=sagas, began=time.time())

    def balanced():
        run = saga.get("k")
        seen.update(trace=seen["sagas"].trace(), timeline=run.timeline())
        seen.update(seconds=time.time() - seen["began"])
        assert provider.balance == 100 * (run.status == "completed")

    return explore(start, balanced, when_waiting=print_it, combinations=0, **options), seen


@pytest.mark.parametrize(
    ("faults", "calls"),
    [
        ("charge=unheard", "charge: hung, refund, charge: late, refund, release"),
        (
            "charge=later",
            "charge: hung, refund, refund, release, refund, refund, refund, charge: late, refund",
        ),
        (
            "charge=slow_report refund=lose_second_reply",
            "charge: hung, refund, charge: late, refund: reply lost, refund, release",
        ),
        (
            "charge=cancel refund=unheard",
            "charge, refund: hung, refund: late, refund, release",
        ),
        (
            "charge=cancel refund=straggler_unheard",
            "charge, refund: hung, refund, release, refund: late",
        ),
    ],
)
def test_a_request_lands_when_its_schedule_says(faults, calls):
    _, seen = exploring(Sale, replay=" ".join(f"kit_sale.{each}" for each in faults.split()))

    assert ", ".join(seen["trace"][1:]) == calls
    assert seen["seconds"] < 2 * 3600


def test_the_saga_hears_nothing_of_an_unreported_landing():
    _, unheard = exploring(Sale, replay="kit_sale.charge=unheard")
    _, reported = exploring(Sale, replay="kit_sale.charge=slow_report")

    assert "late success" in reported["timeline"]
    assert "late success" not in unheard["timeline"]


def test_an_undo_that_cannot_find_an_unreported_landing_fails(monkeypatch):
    monkeypatch.setattr(provider, "refund", lambda charge, key: False)

    with pytest.raises(Violation, match="takes effect unreported"):
        exploring(Sale, replay="kit_sale.charge=unheard")


@pytest.mark.parametrize("fault", ["unheard", "unheard_later"])
@pytest.mark.parametrize("saga", [Sale, Silent])
def test_an_unreported_landing_is_undone_whenever_it_comes(saga, fault):
    exploring(saga, replay=f"{saga.name}.charge={fault}")


def test_a_callback_brings_its_result_after_its_refusal_or_timeout():
    found, _ = exploring(Printed)

    for fault, word in (("result_after_refusal", "refused"), ("result_after_timeout", "timeout")):
        schedule = f"kit_printed.render={fault}"
        _, seen = exploring(Printed, replay=schedule)
        assert schedule in found.schedules
        assert seen["timeline"].index(word) < seen["timeline"].index("late success")


def test_an_undo_that_does_not_answer_is_run_again_by_a_person():
    assert "kit_silent.charge=later" in exploring(Silent)[0].schedules


def test_what_a_person_must_reverse_by_hand_is_not_held_against_the_saga():
    _, seen = exploring(Remedied, replay="kit_remedied.wire=late")

    assert provider.balance == 200
    assert "trace" not in seen

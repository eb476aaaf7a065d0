import pytest

from orchestrator import WrongStatus
from orchestrator.models import SagaRun
from tests.lab.sagas import Checked, Checkout, Hasty, Persistent, UrgentCheckout
from tests.lab.script import calls, effects, open_gate, trace
from tests.lab.tools import finish, kinds, reached, start
from tests.support import wait_until


def test_every_attempt_has_the_same_key_and_a_result_clears_the_doubt():
    run = finish(start(Checkout, authorize=["apply error", "again", "apply"]))

    assert run.status == "completed"
    assert len({call.idempotency_key for call in calls("k", "authorize")}) == 1
    assert len({call.idempotency_key for call in calls("k")}) == 4


@pytest.mark.parametrize("behaviour", ["reject", "again"])
def test_a_step_that_surely_did_nothing_is_not_undone(behaviour):
    run = finish(start(Checkout, authorize=behaviour))

    assert run.status == "compensated"
    assert effects("k") == ["release", "reserve"]


@pytest.mark.parametrize("behaviour", [["apply error"], ["apply error", "reject"]])
def test_a_step_in_doubt_is_undone_without_its_result(behaviour):
    run = finish(start(Checkout, authorize=behaviour))

    assert run.status == "compensated"
    assert trace("k")[-2:] == ["void", "release"]
    action_key = calls("k", "authorize")[0].idempotency_key
    void = calls("k", "void")[0]
    assert void.detail == {"attempt": 1, "got": None, "doubt": True, "action": action_key}


def test_a_charge_that_applied_but_timed_out_is_refunded():
    run = finish(start(Persistent, charge="apply wait:go error"))
    open_gate("go")

    assert (run.status, run.failure.code) == ("compensated", "timeout")
    assert trace("k") == ["reserve", *["charge"] * 3, "refund", "release"]
    assert effects("k") == ["charge", "refund", "release", "reserve"]
    (key,) = {call.idempotency_key for call in calls("k", "charge")}
    assert calls("k", "refund")[0].detail == {"attempt": 1, "got": None, "action": key}


def test_of_two_sagas_with_one_input_the_loser_undoes_only_its_own_call():
    browser, webhook = (start(Checkout, key=key, authorize="apply wait:go") for key in "bw")
    keys = {run.key: reached(run.key, "authorize").idempotency_key for run in (browser, webhook)}

    webhook.cancel()
    open_gate("go")

    assert (finish(browser).status, finish(webhook).status) == ("completed", "compensated")
    assert trace("b") == ["reserve", "authorize", "capture", "ship"]
    (void,) = calls("w", "void")
    assert void.detail["got"] == "authorize of w"
    assert void.detail["action"] == keys["w"] != keys["b"]


def test_an_undo_that_found_nothing_looks_once_more_after_settling():
    run = finish(start(Checkout, authorize="error", void="say:false"))

    assert run.status == "compensated"
    first, second = calls("k", "void")
    assert second.at - first.at >= 0.3
    assert second.idempotency_key == f"{first.idempotency_key}.1"


def test_a_late_success_is_undone_under_a_new_key_after_the_saga_has_ended():
    run = finish(start(Hasty, charge="wait:go apply", refund=["say:false", "say:false", "apply"]))
    assert run.status == "compensated"

    open_gate("go")

    again = reached("k", "refund", times=3)
    assert again.detail["got"] == "charge of k"
    assert again.idempotency_key != calls("k", "refund")[0].idempotency_key
    assert finish(run).status == "compensated"
    assert effects("k") == ["charge", "refund", "release", "reserve"]


def test_a_late_success_stops_for_a_person_if_the_undo_did_not_say():
    run = finish(start(Hasty, charge="wait:go apply", refund="say:none"))

    open_gate("go")

    wait_until(lambda: run.refresh().status == "compensation_failed")
    assert run.undo_failure.code == "late_success"
    assert SagaRun.objects.get().failure_code == "late_success"
    with pytest.raises(WrongStatus, match="resolve 'refund'"):
        run.retry()
    run.resolve("refund", done=False)
    assert finish(run).status == "compensated"
    assert [call.detail["got"] for call in calls("k", "refund")] == [None, "charge of k"]


def test_an_unstorable_result_is_undone_and_not_retried():
    run = finish(start(Checkout, authorize="apply say:junk"))

    assert (run.status, run.failure.code) == ("compensated", "unstorable_result")
    assert trace("k") == ["reserve", "authorize", "void", "release"]


def test_a_refused_pivot_undoes_everything():
    run = finish(start(Checkout, capture="reject"))

    assert run.status == "compensated"
    assert trace("k") == ["reserve", "authorize", "capture", "void", "release"]
    assert calls("k", "void")[0].detail["got"] == "authorize of k"


@pytest.mark.parametrize("behaviour", [["error"], ["error", "reject"], ["apply say:junk"]])
def test_a_pivot_in_doubt_is_never_guessed(behaviour):
    run = finish(start(Checkout, capture=behaviour))
    run.cancel()

    assert finish(run).status == "failed"
    assert run.failure.step == "capture"
    assert "void" not in trace("k")


@pytest.mark.parametrize(("done", "status"), [(True, "completed"), (False, "compensated")])
def test_an_operator_settles_a_pivot_in_doubt(done, status):
    run = finish(start(Checkout, capture="error"))

    run.resolve(Checkout.capture, done=done, result="ch_1" if done else None)

    assert finish(run).status == status
    assert run.result_or_none(Checkout.capture) == ("ch_1" if done else None)


@pytest.mark.parametrize(
    ("check", "status", "checks"),
    [
        (["apply"], "completed", 1),
        (["say:none", "apply"], "completed", 2),
        (["say:none"], "compensated", 2),
        (["error"], "failed", 3),
    ],
)
def test_the_authors_check_settles_a_pivot_in_doubt(check, status, checks):
    run = finish(start(Checked, capture="error", captured=check))

    assert run.status == status
    assert len(calls("k", "captured")) == checks


@pytest.mark.parametrize(("capture", "status"), [("apply", "completed"), ("reject", "compensated")])
def test_a_cancel_waits_for_the_pivots_outcome(capture, status):
    run = start(Checkout, capture=f"wait:go {capture}")
    reached("k", "capture")
    run.cancel()
    wait_until(lambda: "interrupted" in kinds(run))

    open_gate("go")

    assert finish(run).status == status


def test_a_cancel_that_has_committed_stops_the_pivot_from_starting():
    run = start(Checkout, authorize="wait:go apply")
    reached("k", "authorize")

    run.cancel()
    open_gate("go")

    assert finish(run).status == "compensated"
    assert trace("k") == ["reserve", "authorize", "void", "release"]


def test_after_the_pivot_a_deadline_only_alerts():
    run = start(UrgentCheckout, ship="wait:go apply")
    wait_until(lambda: "too_late" in kinds(run))

    open_gate("go")

    assert finish(run).status == "completed"


def test_after_the_pivot_a_refusal_stops_the_saga_and_a_retry_finishes_it():
    run = finish(start(Checkout, ship=["apply reject", "apply"]))
    assert (run.status, run.failure.code, run.undo_failure) == ("failed", "no", None)

    run.retry()

    assert finish(run).status == "completed"
    assert effects("k") == ["authorize", "capture", "reserve", "ship"]


def test_a_step_that_gives_up_is_not_retried_and_is_undone_as_in_doubt():
    run = finish(start(Checkout, authorize="apply give_up"))

    assert (run.status, run.failure.code) == ("compensated", "stuck")
    assert trace("k") == ["reserve", "authorize", "void", "release"]
    assert calls("k", "void")[0].detail["doubt"]

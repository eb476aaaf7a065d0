"""The life of a job: claims, backoff, polls, gates, commands and callbacks."""

from dataclasses import replace

import pytest

from orchestrator.core import events as e
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.effects import Keep, LeaveGates, SendCommand, StopCommand
from orchestrator.core.gates import Rule
from orchestrator.core.jobs import claimable
from orchestrator.core.plan import Guard, Policy
from orchestrator.core.retry import Retry
from orchestrator.core.values import Failure, Op, Ref
from tests.core.scenario import (
    DONE,
    EXTERNAL,
    GAVE_UP,
    LOCAL,
    ONCE,
    REFUSED,
    REMOTE,
    TIMEOUT,
    Scenario,
    step,
)

A, BUSY = Ref("a"), Failure("busy")
GATED = replace(EXTERNAL, guards=(Guard(name="psp", rule=Rule(failures=1)),))


def one_step(policy=LOCAL, **options):
    """A while after its start, so that times are not all alike."""
    saga = Scenario(step("a", policy=policy, **options))
    saga.now = 7
    return saga


def test_a_saga_is_pending_until_a_worker_takes_it_up():
    saga = one_step()
    saga.sleep(1)
    assert saga.status == "pending"

    saga.claim(A)

    assert saga.status == "running"
    job = saga.job(A)
    assert (job.attempts, job.executions) == (1, 1)
    assert not any((job.shared, job.crowded, job.probe, job.alone, job.called, job.polling))


def test_only_a_job_that_is_due_and_free_can_be_claimed():
    saga = one_step(Policy(queue="slow"))
    saga.run(A, o.NotYet(BUSY, after=3))
    assert [len(claimable(saga.state, now)) for now in (9, 10, 11)] == [0, 1, 1]
    assert [len(claimable(saga.state, 10, queue)) for queue in ("slow", "")] == [1, 0]
    assert saga.send(t.Claim(A, "early")) == []

    saga.claim(A)

    assert claimable(saga.state, 99) == saga.send(t.Claim(A, "second")) == []
    assert saga.send(t.Claim(Ref("a", item=1), "stale"), t.WaitAtGate(A, "gate")) == []


@pytest.mark.parametrize("other", ["former", "zombie"])
@pytest.mark.parametrize("outcome", [REFUSED, DONE])
def test_only_its_holder_can_end_a_job_that_has_no_effect(other, outcome):
    saga = one_step(Policy())
    saga.claim(A)

    assert saga.send(t.Report(A, other, outcome)) == []
    assert saga.send(t.Report(A, "worker", outcome))


def test_a_result_is_kept_once():
    saga = one_step()
    saga.run(A, o.Done("1"))

    assert saga.report(A, o.Done("2")) == []
    assert saga.all(Keep) == [Keep("0:a:0:result", "1")]
    assert not saga.state.ledger


def test_a_database_step_that_gives_up_is_settled_however_long_that_takes():
    saga = one_step(replace(LOCAL, retry=ONCE))
    saga.run(A, TIMEOUT, *[o.Errored(BUSY)] * 3)
    assert saga.job(A).mode == "settle"

    saga.run(A, o.Absent())

    assert (saga.status, saga.state.failure) == ("compensated", Failure("timeout", step="a"))


def test_a_poll_comes_back_on_time_and_spends_no_attempts():
    saga = Scenario(step("first"), step("a", "first", policy=EXTERNAL, poll=(10, 60)))
    saga.now = 7
    saga.run(Ref("first"), DONE)
    times = []
    for after in (None, 25, -1, 0.5, 100):
        saga.run(A, o.NotYet(BUSY, after))
        times.append(saga.job(A).ready_at)
        assert (saga.status, saga.job(A).attempts) == ("waiting", 0)

    assert times == [17, 42, 42, 42.5, 67]


@pytest.mark.parametrize("now", [60, 70])
def test_a_poll_that_runs_out_of_time_is_in_doubt(now):
    saga = one_step(EXTERNAL, poll=(10, 60), undo=EXTERNAL)
    saga.now = now

    saga.run(A, o.NotYet(BUSY))

    assert (saga.state.failure.code, saga.state.record(A).in_doubt) == ("timeout", True)
    assert saga.job(A.undo()).until is None


def test_a_poll_that_meets_an_error_backs_off_like_any_other_job():
    saga = one_step(EXTERNAL, poll=(10, 60))

    saga.run(A, o.NotYet(BUSY), TIMEOUT)

    assert (saga.status, saga.job(A).attempts) == ("running", 1)


def test_a_job_waits_at_a_gate_until_it_is_called():
    saga = one_step(GATED)
    assert saga.send(t.Call(A.id)) == saga.send(t.Call("gone")) == []

    saga.send(t.WaitAtGate(A, "psp"))
    assert (saga.status, saga.job(A).ready, saga.job(A).called) == ("waiting", False, False)

    saga.send(t.Call(A.id))
    assert (saga.job(A).ready, saga.job(A).called) == (True, True)


@pytest.mark.parametrize(
    ("outcome", "poll", "healthy"),
    [
        (DONE, None, True),
        (TIMEOUT, None, False),
        (o.Lost(), None, None),
        (o.NotYet(BUSY), None, False),
        (o.NotYet(BUSY), (10, 60), True),
    ],
)
def test_an_attempt_leaves_its_gates_once_and_tells_them_what_it_saw(outcome, poll, healthy):
    saga = one_step(GATED, poll=poll)
    saga.claim(A, gates=("psp",))
    saga.sleep(1)
    assert saga.all(LeaveGates) == []

    saga.report(A, outcome)
    saga.sleep(1)

    assert saga.all(LeaveGates) == [LeaveGates(A.id, ("psp",), healthy)]


def test_a_participants_refusal_shows_that_it_is_up():
    saga = one_step(replace(GATED, remote="far"))
    saga.claim(A, gates=("psp",))
    saga.report(A, o.Send("hold", "{}"))

    saga.send(t.Reply(A, "refused", error=BUSY))

    assert saga.all(LeaveGates) == [LeaveGates(A.id, ("psp",), True)]
    assert saga.state.failure == Failure("busy", step="a")


@pytest.mark.parametrize("late", [1, 9])
def test_a_command_is_sent_until_its_attempt_times_out(late):
    saga = one_step(REMOTE)
    saga.run(A, send := o.Send("hold", "{}"))
    saga.report(A, send)
    assert (saga.state.wake_at, saga.sleep(29)) == (37, [])

    saga.sleep(late)

    assert (len(saga.all(SendCommand)), len(saga.all(StopCommand))) == (1, 1)
    assert (saga.job(A).error.code, saga.job(A).doubt, saga.job(A).sent) == ("timeout", True, False)
    assert saga.state.wake_at is None


@pytest.mark.parametrize("seals", [0, 2])
def test_a_refusal_of_another_record_is_not_taken(seals):
    saga = Scenario(step("a", policy=REMOTE, undo=REMOTE), step("b", "a"))
    saga.run(A, DONE)
    saga.run(Ref("b"), REFUSED)
    saga.send(t.Reply(A.undo(), "refused"))
    saga.retry()

    assert saga.send(t.Reply(A.undo(), "refused", seals=seals)) == []
    assert saga.send(t.Reply(A.undo(), "refused", seals=1))


def test_a_callback_that_does_not_come_leaves_its_action_in_doubt():
    saga = one_step(EXTERNAL)
    saga.run(A, o.AwaitCallback(60))
    assert (saga.status, saga.state.wake_at) == ("waiting", 67)

    saga.sleep(60)

    assert (saga.state.failure.code, saga.state.record(A).in_doubt) == ("timeout", True)


def test_a_refusal_after_a_timeout_does_not_clear_the_doubt():
    saga = one_step(EXTERNAL)

    saga.run(A, TIMEOUT, REFUSED)

    assert saga.state.record(A).in_doubt


def test_a_check_only_reads_so_its_errors_leave_no_doubt_and_its_success_is_the_actions():
    saga = one_step(EXTERNAL, check=Retry())
    saga.run(A, GAVE_UP)
    saga.run(A.check, TIMEOUT)
    assert not saga.job(A.check).doubt

    saga.run(A.check, o.Done("1"))

    assert (saga.status, saga.all(Keep)) == ("completed", [Keep("0:a:0:result", "1")])
    assert saga.all(e.Succeeded) == [e.Succeeded(A.check), e.Succeeded(A)]


def test_items_are_kept_and_run_a_few_at_a_time():
    saga = one_step(fans_out=True, concurrency=3)
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=tuple("vwxyz")))
    assert saga.all(Keep) == [Keep(f"0:a:{n}:item", item) for n, item in enumerate("vwxyz")]

    running = [[ref.item for ref in saga.jobs]]
    for item in (1, 0, 3, 2):
        saga.run(Ref("a", item=item), DONE)
        running.append([ref.item for ref in saga.jobs])

    assert running == [[0, 1, 2], [0, 2, 3], [2, 3, 4], [2, 4], [4]]


def test_a_step_with_hundreds_of_items_ends_and_keeps_its_state_small():
    saga = one_step(fans_out=True)
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=("x",) * 300))

    saga.send(*(t.Report(Ref("a", item=item), "worker", DONE) for item in range(300)))

    assert (saga.status, saga.state.ledger) == ("completed", {})


def test_a_failure_names_its_item_unless_the_items_were_not_known_yet():
    saga = one_step(fans_out=True, concurrency=2)
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=("x", "y")))
    saga.run(Ref("a", item=1), REFUSED)
    assert saga.state.failure == Failure("no", step="a", item=1)

    saga = one_step(fans_out=True)
    saga.run(Ref("a", Op.PREPARE), REFUSED)
    assert saga.state.failure == Failure("no", step="a")


def test_a_partial_step_keeps_the_failures_that_it_goes_on_without():
    saga = one_step(fans_out=True, partial=True)
    saga.run(Ref("a", Op.PREPARE), o.Planned(items=("x",)))

    saga.run(A, REFUSED)

    assert saga.status == "completed"
    assert saga.all(Keep)[-1] == Keep("0:a:0:failure", '{"code":"no","step":"a","item":0}')


def test_a_second_start_changes_nothing():
    assert one_step().send(t.Start("id")) == []


def test_a_job_with_nothing_to_wait_for_is_due_at_once():
    saga = Scenario(step("a", undo=LOCAL), step("b", "a"))
    saga.run(A, DONE)
    saga.run(Ref("b"), REFUSED)

    assert [queued.ready_at for queued in saga.all(e.Queued)] == [0, 0, 0]


def test_a_waiting_step_does_not_hold_up_one_that_does_not_depend_on_it():
    saga = Scenario(step("a"), step("b", "a"), step("c"))

    assert saga.jobs == [A, Ref("c")]


def test_an_attempt_leaves_its_gates_whatever_other_jobs_are_doing():
    saga = Scenario(step("idle"), step("busy", policy=GATED), step("a", policy=GATED))
    saga.claim(Ref("busy"), gates=("psp",))
    saga.claim(A, gates=("psp",))

    saga.report(A, DONE)

    assert saga.all(LeaveGates) == [LeaveGates(A.id, ("psp",), True)]


@pytest.mark.parametrize("job", [A.undo(), Ref("a", Op.PREPARE), A.check])
def test_only_an_action_polls(job):
    saga = one_step(EXTERNAL, poll=(10, 60), undo=EXTERNAL, conditional=True, check=Retry())
    if job.op is not Op.PREPARE:
        saga.run(Ref("a", Op.PREPARE), o.Planned())
        saga.run(A, GAVE_UP)
    if job.op is Op.UNDO:
        saga.run(A.check, o.Absent(), o.Absent())

    saga.run(job, o.NotYet(BUSY))

    assert (saga.job(job).until, saga.job(job).polling) == (None, False)


def test_a_saga_is_running_once_a_worker_prepares_its_first_step():
    saga = one_step(conditional=True)

    saga.claim(Ref("a", Op.PREPARE))

    assert saga.status == "running"


def test_a_step_fails_with_the_error_of_its_last_attempt():
    saga = one_step()

    saga.run(A, o.NotYet(BUSY), GAVE_UP, o.Absent())

    assert saga.state.failure.code == "gave_up"


def test_a_cancel_does_not_wait_for_a_callback():
    saga = one_step(EXTERNAL, undo=EXTERNAL)
    saga.run(A, o.AwaitCallback(60))

    saga.send(t.Cancel())

    assert (saga.jobs, saga.state.record(A).in_doubt) == ([A.undo()], True)


def test_settling_backs_off_though_the_step_has_no_attempts_left():
    saga = one_step(replace(LOCAL, retry=ONCE))

    saga.run(A, TIMEOUT, TIMEOUT)

    assert saga.job(A).mode == "settle"
    assert saga.job(A).ready_at > saga.now


def test_settling_a_step_that_polls_is_no_poll():
    saga = one_step(poll=(10, 60))

    saga.run(A, GAVE_UP, o.NotYet(BUSY))

    assert (saga.job(A).mode, saga.job(A).polling, saga.status) == ("settle", False, "running")


def test_an_action_that_its_participant_never_got_has_failed_and_needs_no_undo():
    saga = one_step(REMOTE, undo=REMOTE)
    saga.run(A, o.Send("hold", "{}"))

    saga.send(t.Reply(A, "absent"))

    assert (saga.status, saga.state.failure.code) == ("compensated", "abandoned")
    assert saga.state.record(A).evidence == "failed"


def test_a_saga_with_hundreds_of_steps_completes_and_is_then_past_cancelling():
    saga = Scenario(*(step(f"s{n}", acts=False, undo=LOCAL) for n in range(300)))
    assert saga.status == "completed"

    saga.send(t.Cancel())

    assert (saga.status, saga.jobs) == ("completed", [])

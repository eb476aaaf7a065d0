"""The conversion by itself, on each state that the release stored."""

import json
from datetime import datetime
from functools import reduce

import msgspec
import pytest

from orchestrator.authoring import registry
from orchestrator.core import events as e
from orchestrator.core import triggers as t
from orchestrator.core.decide import decide
from orchestrator.core.effects import Notify
from orchestrator.core.evolve import evolve, replay
from orchestrator.core.state import Parent
from orchestrator.core.values import ENDED, HALT, Op, Ref
from orchestrator.formats import conversion, old_history, old_state
from orchestrator.formats.old_notices import decide_notice
from orchestrator.store import notices
from tests.formats import rows, sagas  # noqa: F401

YEAR = 365 * 86400.0


class Stored:
    def __init__(self, row, history):
        started = datetime.fromisoformat(row["created_at"])
        self.row, self.plan = row, registry.runnable()[row["shape"]].plan
        self.now = (datetime.fromisoformat(row["updated_at"]) - started).total_seconds()
        self.grounds = old_history.grounds(
            ((datetime.fromisoformat(each["at"]) - started).total_seconds(), told.event)
            for each in sorted(history, key=lambda each: each["revision"])
            for told in old_history.decode(each["events"])
        )

    def read(self, **changes):
        return old_state.State(json.dumps(json.loads(self.row["state"]) | changes))

    def adopted(self, **changes):
        return conversion.adopt(self.read(**changes), self.plan, self.grounds)


@pytest.fixture(scope="module")
def stored():
    """By scenario and saga id."""
    found = {}
    for name, recording in rows.read_dump().items():
        tables = recording["tables"]["default"]
        for row in (row for row in tables.get("orchestrator_saga", ()) if not row["pruned"]):
            history = [x for x in tables["orchestrator_history"] if x["saga_id"] == row["id"]]
            found[name, row["id"]] = Stored(row, history)
    return found


def only(stored, scenario):
    (saga,) = (saga for (name, _), saga in stored.items() if name == scenario)
    return saga


def test_the_holds_that_a_reader_sees_outlast_the_first_write(stored):
    for name, saga in stored.items():
        seen = conversion.convert(saga.read(), saga.plan).holds

        after = decide(saga.plan, saga.adopted().state, t.Tick(), saga.now).state

        assert tuple(hold for hold in after.holds if not hold.number) == seen, name
        assert bool(seen) == any(job.parked for job in saga.read().jobs.values()), name


def test_a_saga_whose_class_is_gone_shows_the_same_troubles(stored):
    for name, saga in stored.items():
        known, gone = (conversion.convert(saga.read(), plan) for plan in (saga.plan, None))

        assert [(x.kind, x.job, x.error) for x in gone.holds] == [
            (x.kind, x.job, x.error) for x in known.holds
        ], name
        assert (gone.status, gone.steps, gone.cause) == (known.status, known.steps, known.cause)


@pytest.mark.parametrize("later", [0.0, YEAR])
def test_an_ended_saga_stays_at_rest(stored, later):
    for name, saga in stored.items():
        if saga.row["status"] in ENDED:
            adopted = saga.adopted()
            assert (len(adopted.events), adopted.effects) == (1, []), name
            assert not decide(saga.plan, adopted.state, t.Tick(), saga.now + later).events, name


def test_replay_goes_on_from_the_conversion(stored):
    for name, saga in stored.items():
        adopted = saga.adopted()
        events = msgspec.json.decode(msgspec.json.encode(adopted.events), type=list[e.Event])

        assert replay(events) == adopted.state, name
        assert adopted.state.events == saga.row["revision"] + len(events)


def test_an_old_retry_cuts_a_backoff_short(stored):
    saga = only(stored, "backing_off")

    decision = decide_notice(
        saga.plan, saga.adopted().state, notices.decode('{"kind":"resume"}'), saga.now
    )

    assert [event.kind for event in decision.events] == ["intervened", "hurried"]


@pytest.mark.parametrize(
    "answer", [t.Retry(), t.Retry(holds=(0,)), t.Resolve(Ref("ship"), done=False)]
)
def test_an_answer_is_not_lost_to_a_halt_that_the_upgrade_brought(stored, answer):
    saga = only(stored, "refused")
    halted = decide(saga.plan, saga.adopted().state, t.Halt(True), saga.now).state

    decision = decide_notice(saga.plan, halted, answer, saga.now)

    assert not decision.state.holds
    assert [job.held for job in decision.state.jobs.values()] == [HALT]
    assert reduce(evolve, decision.events, halted) == decision.state


def test_an_unread_signal_goes_before_a_timeout_that_passed_during_the_upgrade(stored):
    saga = only(stored, "awaiting_a_signal")

    decision = decide_notice(saga.plan, saga.adopted().state, t.Signal("go", "1"), YEAR)

    assert decision.state.status == "completed"


def test_a_reply_to_an_old_check_is_the_checks(stored):
    saga = only(stored, "check_running_before_its_effect")
    state = saga.adopted().state
    (check,) = state.jobs.values()

    reply = t.Reply(check.ref.action, "try_again", check.holder)
    decision = decide_notice(saga.plan, state, reply, saga.now)

    assert check.ref.op is Op.CHECK
    assert decision.state.jobs[check.ref.id].ready


def test_a_gates_call_reaches_a_job_under_its_new_name(stored):
    saga = only(stored, "between_an_undos_looks")
    ((old_id, job),) = json.loads(saga.row["state"])["jobs"].items()
    state = saga.adopted(jobs={old_id: job | {"held": "limit:refunds"}}).state

    (look,) = decide_notice(saga.plan, state, t.Call(old_id), saga.now).state.jobs.values()

    assert (look.ref.round, look.ready) == (1, True)


def test_a_child_with_a_late_success_halts_its_family(stored):
    saga, parent = only(stored, "late_success_at_an_item"), Parent("parent", Ref("below"))

    adopted = saga.adopted(parent=msgspec.to_builtins(parent))

    assert adopted.effects == [Notify("parent", t.ChildHalts(parent.job, saga.row["id"], True))]


def test_an_inconsistent_state_counts_as_unreadable(stored):
    saga = only(stored, "undo_failed")

    with pytest.raises(msgspec.DecodeError):
        conversion.convert(saga.read(steps={}), saga.plan)

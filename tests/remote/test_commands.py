"""Sagas whose steps are carried out by the two examples, on real workers."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace

import psycopg
import pytest

from tests.lab.tools import finish, kinds
from tests.remote import cloudevents
from tests.remote.broker import COMMAND, REPLY
from tests.remote.projects import STOCK
from tests.remote.sagas import Fulfil, Hurried, HurriedPivot, Line, Order, Patient
from tests.support import wait_until


def fulfil(key, quantity=3, **options):
    return Fulfil.start(Order([Line(key, quantity)], **options), key=key)


@pytest.fixture
def completes_untroubled(warehouse, courier):
    def check(run):
        assert finish(run).status == "completed"
        assert "attempt_failed" not in kinds(run)
        assert warehouse.available(run.key) == STOCK - 3
        assert warehouse.effects(run.key) + courier.effects(run.key) == ["dispatched", "booked"]

    return check


def test_a_saga_runs_across_three_code_bases(key, warehouse, courier, completes_untroubled):
    completes_untroubled(run := fulfil(key))

    parcels = warehouse.query('SELECT id FROM warehouse_parcel WHERE "order" = %s', key)
    bookings = courier.query("SELECT id FROM booking WHERE reference = %s", key)
    assert parcels == [run.result(Fulfil.reserve).parcel]
    assert bookings == [run.result(Fulfil.book).booking]


@pytest.mark.parametrize(
    ("order", "step", "code", "left"),
    [
        ({"quantity": STOCK + 1}, "reserve", "out_of_stock", []),
        ({"quantity": -1}, "reserve", "invalid_command", []),
        ({"country": "FR"}, "book", "not_served", ["released"]),
        ({"parcel": -1}, "dispatch", "not_reserved", ["released", "cancelled"]),
    ],
)
def test_a_refusal_undoes_what_came_before(key, warehouse, courier, order, step, code, left):
    run = finish(fulfil(key, **order))

    assert (run.status, run.failure.step, run.failure.code) == ("compensated", step, code)
    assert warehouse.effects(key) + courier.effects(key) == left
    assert warehouse.available(key) == STOCK


class TestAParticipantThatIsKilled:
    @staticmethod
    @contextmanager
    def held_in_mid_command(participant, key):
        with psycopg.connect(participant.url) as connection:
            connection.execute(f"LOCK {participant.table} IN SHARE MODE")
            run = fulfil(key)
            wait_until(participant.is_blocked)
            yield run

    def test_in_mid_command_leaves_nothing(self, key, participant, completes_untroubled):
        with self.held_in_mid_command(participant, key) as run:
            participant.kill_pool()
            assert participant.records(run) == []

        completes_untroubled(run)

    def test_after_its_commit_answers_from_its_record(
        self, key, participant, broker, completes_untroubled
    ):
        with ExitStack() as later:
            with self.held_in_mid_command(participant, key) as run:
                later.enter_context(broker.taking_nothing())
            wait_until(lambda: participant.effects(key))
            participant.kill_pool()
            assert participant.step not in [e.step for e in run.history() if e.kind == "succeeded"]

        completes_untroubled(run)


class TestRedisEmptied:
    def test_with_a_command_in_it(self, key, participant, broker, completes_untroubled):
        with broker.frozen(participant.worker):
            run = fulfil(key)
            lost = broker.first(participant.name, COMMAND, subject=key)
            broker.redis.flushall()
            assert broker.first(participant.name, COMMAND, subject=key) == lost

        completes_untroubled(run)

    def test_with_a_reply_in_it(self, key, participant, shop, broker, completes_untroubled):
        with ExitStack() as later:
            with broker.frozen(participant.worker):
                run = fulfil(key)
                token = broker.first(participant.name, COMMAND, subject=key)["replytoken"]
                later.enter_context(broker.frozen(shop))
                copies = len(broker.waiting(participant.name, COMMAND, replytoken=token))
            wait_until(lambda: len(broker.waiting("shop", REPLY, replytoken=token)) >= copies)
            broker.redis.flushall()

        completes_untroubled(run)


class TestMessagesOutOfOrder:
    def test_an_undo_that_overtakes_its_action_bars_it(self, key, participant, warehouse, broker):
        run = Hurried.start(participant.errand(key), key=key)

        assert broker.carry(participant, run, "undo")["type"] == "saga.reply.absent"
        assert (finish(run).status, run.failure.code) == ("compensated", "timeout")
        assert broker.carry(participant, run, "do")["type"] == "saga.reply.absent"
        assert (participant.effects(key), warehouse.available(key)) == ([], STOCK)

    def test_a_late_reply_is_noted_and_nothing_is_undone_twice(
        self, key, participant, warehouse, broker
    ):
        run = Hurried.start(participant.errand(key), key=key)
        late = broker.ask(participant, broker.command(run, "do"))
        for _ in range(2):
            assert broker.carry(participant, run, "undo")["data"] is True
        assert finish(run).status == "compensated"

        broker.reply(late)

        wait_until(lambda: "late success" in run.timeline())
        assert (finish(run).status, run.result(Hurried.act)) == ("compensated", late["data"])
        assert kinds(run).count("command_sent") == 2
        assert participant.effects(key) == [participant.undone]
        assert warehouse.available(key) == STOCK

    def test_a_check_settles_a_pivot_either_way(self, key, participant, broker):
        unheard, undelivered = (
            HurriedPivot.start(participant.errand(key), key=f"{key}/{n}") for n in range(2)
        )
        lost = broker.ask(participant, broker.command(unheard, "do"))

        for run in (unheard, undelivered):
            broker.carry(participant, run, "check")

        assert finish(unheard).status == "completed"
        assert unheard.result(HurriedPivot.act) == lost["data"]
        assert participant.effects(unheard.key) == [participant.done]
        assert (finish(undelivered).status, undelivered.failure.code) == ("compensated", "timeout")
        assert broker.carry(participant, undelivered, "do")["type"] == "saga.reply.absent"
        assert participant.effects(undelivered.key) == []


class TestMisunderstandings:
    @pytest.mark.parametrize(
        ("garbled", "reason"),
        [
            ({"data": "seven"}, "Expected `object`, got `str`"),
            ({"type": "saga.reply.ok"}, "'saga.reply.ok' is none of"),
            ({"type": "saga.reply.refused", "data": {"code": 7}}, "$.code"),
        ],
    )
    def test_an_invalid_reply_leaves_the_step_in_doubt(self, key, courier, broker, garbled, reason):
        run = Patient.start(courier.errand(key), key=key)

        broker.reply(broker.ask(courier, broker.command(run, "do")) | garbled)
        broker.carry(courier, run, "undo")

        assert (finish(run).status, run.failure.code) == ("compensated", "invalid_reply")
        assert reason in run.failure.message
        assert courier.effects(key) == ["cancelled"]

    def test_a_reply_to_no_command_is_logged_and_dropped(self, key, courier, shop, broker):
        run = Patient.start(courier.errand(key), key=key)
        reply = broker.ask(courier, broker.command(run, "do"))

        for stray in (reply | {"replytoken": "made up"}, {"type": reply["type"]}, "text"):
            broker.reply(stray)
        wait_until(lambda: shop.output().count("was dropped") == 3)

        assert run.refresh().result_or_none(Patient.act) is None
        broker.reply(reply)
        assert finish(run).status == "completed"

    def test_an_unknown_command_fails_its_attempt(self, key, participant, broker):
        run = Patient.start(replace(participant.errand(key), action="polish"), key=key)

        broker.carry(participant, run, "do")
        broker.carry(participant, run, "undo")

        assert (finish(run).status, run.failure.code) == ("compensated", "unknown_command")
        assert "has no command 'polish'" in run.failure.message
        assert participant.effects(key) == []


def test_commands_and_replies_are_cloudevents(key, warehouse, broker):
    run = Patient.start(warehouse.errand(key), key=key, correlation_id="request-7")
    action = broker.command(run, "do")
    done = broker.ask(warehouse, action)
    broker.reply(done | {"type": "saga.reply.error", "data": None})
    undo = broker.command(run, "undo")

    envelopes = [action, done, undo, broker.ask(warehouse, undo)]

    assert [cloudevents.faults(envelope) for envelope in envelopes] == [[]] * 4
    assert len({(envelope["source"], envelope["id"]) for envelope in envelopes}) == 4
    assert (action["correlationid"], action["attempt"]) == ("request-7", 1)
    assert undo["actionkey"] == action["idempotencykey"] != undo["idempotencykey"]
    assert action["idempotencykey"].partition(":")[0] == str(run.id)

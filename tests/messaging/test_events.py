"""Publishing and consuming, on two real workers."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connections, transaction
from redis import Redis

from orchestrator import WrongStatus, dead_letters, publish
from orchestrator.messaging import relay
from orchestrator.models import Delivery
from orchestrator.transport import sender, wire
from tests.lab.sagas import Local
from tests.lab.script import calls, effects, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.messaging.sagas import Announcing
from tests.messaging.services import Begin, CallOut, Copied, Hooked, Insisted, Note, Ping
from tests.messaging.tools import at_rest, dead_letter, handled
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("workers")


def elsewhere(pool, work):
    def closing():
        try:
            return work()
        finally:
            connections.close_all()

    return pool.submit(closing)


def send_raw(*events):
    sender.post(
        wire.EVENTS_TASK, "inventory", json.dumps({"subscriber": "reader", "events": events})
    )


@pytest.mark.parametrize("db", ["default", "payment"])
def test_an_event_and_its_transaction_both_happen_or_neither(db):
    for name in ("rolled back", "committed"):
        with transaction.atomic(using=db):
            publish(Copied(name), key="k")
            assert Delivery.objects.using(db).count() == 2
            transaction.set_rollback(name == "rolled back", using=db)
    at_rest()

    assert effects("k") == ["committed", "second committed"]


def test_an_event_whose_publisher_died_after_its_commit_is_swept_up():
    with transaction.atomic(using="payment"):
        publish(Note("a"), key="k")
        connections["payment"].run_on_commit.clear()
    at_rest()

    assert handled("k") == ["a"]


def test_a_transaction_that_commits_late_is_not_skipped():
    with ThreadPoolExecutor() as pool, transaction.atomic():
        publish(Note("early id"), key="slow")
        elsewhere(pool, lambda: publish(Note("later id"), key="quick")).result()
        wait_until(lambda: handled("quick"))
        connections["default"].run_on_commit.clear()
    at_rest()

    assert handled("slow") == ["early id"]


def test_overlapping_transactions_publish_a_key_in_the_order_of_their_commits():
    def blocked():
        with connections["payment"].cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()[0]

    with ThreadPoolExecutor() as pool, transaction.atomic():
        publish(Note("first"), key="k")
        second = elsewhere(pool, lambda: publish(Note("second"), key="k"))
        wait_until(blocked)
        assert not second.done()
    at_rest()

    assert handled("k") == ["first", "second"]


def test_order_holds_with_several_relays_and_consumers_and_a_broker_that_misbehaves(
    services, monkeypatch
):
    rng, post, held_back, done = random.Random(1), sender.post, [], Event()

    def unreliable(*message):
        dice = rng.random()
        if dice < 0.4:
            held_back.append(message)
        if dice > 0.25:
            post(*message)
        if held_back and rng.random() < 0.3:
            post(*held_back.pop(rng.randrange(len(held_back))))

    def keep_relaying():
        while not done.wait(0.01):
            relay.send_due("default")

    monkeypatch.setattr(sender, "post", unreliable)
    names = {f"k{n}": [str(place) for place in range(60 if n == 0 else 12)] for n in range(12)}
    todo = {key: list(reversed(listed)) for key, listed in names.items()}
    with ThreadPoolExecutor() as pool, Redis.from_url(services.redis_url) as redis:
        relays = [elsewhere(pool, keep_relaying) for _ in range(2)]
        try:
            while keys := [key for key in todo if todo[key]]:
                key = rng.choice(keys)
                publish(
                    Note(todo[key].pop(), rng.choice([["apply"], ["apply error", "apply"]])),
                    key=key,
                )
                if rng.random() < 0.02:
                    redis.delete("inventory")
            at_rest()
        finally:
            done.set()
    for message in held_back:
        post(*message)
    publish(Note("last"), key="end")
    at_rest()

    assert [future.result() for future in relays] == [None, None]
    assert {key: handled(key) for key in names} == names


def test_a_long_line_under_one_key_goes_through_in_order():
    with transaction.atomic():
        for place in range(150):
            publish(Note(str(place)), key="k")
    at_rest()

    assert handled("k") == [str(place) for place in range(150)]


def test_a_parked_event_holds_up_its_own_key_and_no_other_until_it_is_replayed():
    publish(Note("poison", ["apply error"] * 3 + ["apply"]), key="k")
    publish(Note("behind"), key="k")
    letter = dead_letter()
    publish(Note("other"), key="other")
    wait_until(lambda: handled("other"))

    assert handled("k") == []
    assert (letter.subscriber, letter.key, letter.type) == ("reader", "k", "lab.note")
    assert (letter.attempts, letter.failure.code, letter.holding_up) == (3, "RuntimeError", 1)
    assert json.loads(letter.body)["data"]["name"] == "poison"

    letter.replay()
    at_rest()

    assert handled("k") == ["poison", "behind"]
    with pytest.raises(WrongStatus):
        letter.replay()


def test_a_discarded_event_frees_its_key_and_stays_discarded():
    publish(Note("refused", ["apply reject", "apply"]), key="k")
    letter = dead_letter()

    letter.discard()
    send_raw(json.loads(letter.body))
    publish(Note("next"), key="k")
    at_rest()

    assert (letter.attempts, handled("k")) == (1, ["next"])


def test_an_event_that_kills_its_process_is_parked_and_its_batch_is_not():
    with transaction.atomic():
        publish(Note("killer", ["apply kill"]), key="k")
        for n in range(5):
            publish(Note("bystander"), key=f"b{n}")

    letter = dead_letter()

    assert (letter.key, letter.failure.code, letter.attempts) == ("k", "worker_lost", 3)
    wait_until(lambda: all(handled(f"b{n}") == ["bystander"] for n in range(5)))
    assert handled("k") == []


@pytest.mark.parametrize("mishap", ["kill_after_commit", "lose_commit_reply"])
def test_a_handler_that_committed_unheard_does_not_run_again(mishap):
    publish(Note("a", [f"apply {mishap}", "apply"]), key="k")
    at_rest()

    assert handled("k") == trace("k") == ["a"]


def test_a_slow_handler_keeps_its_lease():
    publish(Note("a", ["sleep:3 apply"]), key="k")
    at_rest()

    assert trace("k") == ["a"]


def test_an_external_handler_retries_under_one_key_and_publishes_once():
    publish(CallOut("a", ["error", "again", "apply"]), key="k")
    at_rest()

    assert len({call.idempotency_key for call in calls("k", "a")}) == 1
    assert trace("k") == ["a", "a", "a", "after a"]


@pytest.mark.parametrize("doubt", [False, True])
def test_a_refusal_goes_to_its_method_and_drops_what_the_handler_published(doubt):
    publish(CallOut("a", ["error" if doubt else "again", "reject"]), key="k")
    at_rest()

    assert handled("k") == [f"no, in doubt: {doubt}"]


@pytest.mark.parametrize(
    ("does", "told"),
    [
        ("error", "RuntimeError, in doubt: True"),
        ("give_up", "stuck, in doubt: True"),
        ("again", "try_again, in doubt: False"),
        ("reject", "no, in doubt: False"),
    ],
)
def test_a_failed_method_takes_what_would_be_parked(does, told):
    publish(Insisted("a", [does]), key="k")
    at_rest()

    assert handled("k") == [told]


def test_a_handler_that_succeeds_after_it_was_parked_clears_its_dead_letter():
    publish(CallOut("a", ["wait:go apply", "error"]), key="k")
    dead_letter()

    open_gate("go")
    at_rest()

    assert handled("k") == ["after a"]


def test_an_event_from_a_commit_hook_is_published():
    publish(Hooked(), key="k")
    at_rest()

    assert wait_until(lambda: handled("k")) == ["from the hook"]


def test_a_handler_that_dies_after_its_last_attempt_committed_is_not_parked():
    publish(Note("a", ["error", "error", "apply kill_after_commit"]), key="k")
    at_rest()

    assert handled("k") == ["a"]


def test_ids_and_the_key_travel_by_themselves():
    first = publish(CallOut("a"), key="k", correlation_id="request-7")
    after = reached("k", "after a").detail

    assert (after["cause"], after["correlation"]) == (first, "request-7")


def test_a_cycle_is_cut_off_and_reported(workers):
    publish(Ping(), key="k")

    letter = dead_letter()

    assert (letter.failure.code, json.loads(letter.body)["depth"]) == ("event_cycle", 11)
    wait_until(lambda: any("'event_cycle'" in worker.output() for worker in workers))


def test_an_event_starts_a_saga_that_shares_its_correlation():
    publish(Begin(), key="k", correlation_id="request-7")

    (run,) = wait_until(lambda: list(Local.runs()))

    assert (finish(run).status, run.correlation_id) == ("completed", "request-7")


def test_any_cloudevent_is_taken_and_what_is_none_is_parked():
    good = {"specversion": "1.0", "id": "1", "source": "/x", "type": "lab.note", "subject": "k"}
    send_raw(
        good | {"data": {"name": "a", "added_later": 1}, "depth": None, "attempt": "1"},
        good | {"data": {"name": "repeat"}},
        good | {"source": "/y", "subject": "bad", "data": {"name": 5}},
        good | {"id": "2", "subject": "\x00"},
        "junk",
    )

    letters = wait_until(lambda: len(found := list(dead_letters())) == 3 and found)

    assert {letter.failure.code for letter in letters} == {"invalid_event"}
    assert "$.name" in letters[0].failure.message
    assert wait_until(lambda: handled("k")) == ["a"]


class TestFromASaga:
    def test_events_commit_with_their_steps_and_held_ones_with_its_success(self):
        run = start(
            Announcing,
            write=["error", "apply kill_after_commit"],
            call=["error", "apply"],
            last="wait:go",
        )
        reached("k", "last")
        at_rest()
        assert (handled("k"), handled("news")) == (["write", "written", "called", "child"], [])

        open_gate("go")
        finish(run)
        at_rest()

        assert handled("news") == ["success", "child's success"]
        assert calls("k", "called")[0].detail["correlation"] == str(run.id) == run.correlation_id

    def test_held_events_are_dropped_when_it_compensates(self):
        assert finish(start(Announcing, last="reject")).status == "compensated"
        at_rest()

        assert handled("news") == []

    def test_a_refused_database_step_publishes_nothing(self):
        finish(start(Announcing, write="reject"))
        at_rest()

        assert handled("k") == []

import json
import re
from datetime import timedelta

import pytest
from django.contrib.staticfiles import finders
from django.db import connection
from django.utils import timezone

from orchestrator import publish
from orchestrator.api import pauses
from orchestrator.api.operations.inspection import inspect
from orchestrator.core.masking import MASK
from orchestrator.models import SagaRun
from tests.admin.pages import LOCKS, SAGAS, nodes, page_of, part, rows, staff, words
from tests.features import tools as features
from tests.features.sagas.children import Trip
from tests.features.sagas.protection import Broken, Rationed, Single
from tests.features.sagas.shapes import SomeLines
from tests.features.sagas.waits import Invoice, Napping, Polling, Reviewed
from tests.lab.sagas import Checkout, Local, Locking
from tests.lab.script import calls, open_gate
from tests.lab.tools import finish, reached, start
from tests.messaging.sagas import CalledBack
from tests.messaging.services import Broke, Opened, Parcel
from tests.operating.sagas import Card, Forgetful, Private, Slow
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("worker")
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_completed_saga_shows_its_graph_attempts_and_history(admin_client):
    run = finish(start(Local, b=["error", "apply"]))

    page = admin_client.get(page_of(run))

    assert nodes(page) == dict.fromkeys("abc", "succeeded")
    assert [row[:3] for row in rows(page, "saga-steps")] == [
        ["a", "succeeded", "1"],
        ["b", "succeeded", "2"],
        ["c", "succeeded", "1"],
    ]
    bars = [bar.kind for bar in page.context["timeline"].rows[1].bars]
    assert [kind for kind in bars if kind != "queued"] == ["failed", "backoff", "succeeded"]
    shown = [row[2].partition(" Traceback")[0] for row in rows(page, "saga-history")]
    assert shown == [entry.text for entry in run.history()]
    assert "data-live" not in page.text


def test_payloads_take_their_own_permission_and_secrets_stay_masked(client):
    run = finish(Private.start(Card("4242424242424242", "Ada Holder"), key="k"))
    whole = f"{SAGAS}{run.id}/value/"

    client.force_login(staff("viewer"))
    assert "Ada" not in part(client.get(page_of(run)), "saga-values")
    assert client.get(whole).status_code == 403

    client.force_login(staff("trusted", "view_payloads"))
    page = client.get(page_of(run))
    assert '"holder": "Ada Holder"' in part(page, "saga-values")
    assert f'Result of sign_in {{ "token": "{MASK}" }}' in part(page, "saga-values")
    assert "was turned down" in part(page, "saga-failure")
    everything = page.text + client.get(whole).text
    assert "4242424242424242" not in everything
    assert "tok_hidden" not in everything


def test_a_large_value_has_a_page_of_its_own(admin_client):
    run = finish(start(Local, locks=["x" * 300_000]))

    page = admin_client.get(page_of(run))

    assert len(page.content) < 50_000
    assert "a of k" in part(page, "saga-values")
    assert "x" * 300_000 in admin_client.get(f"{SAGAS}{run.id}/value/?id=input").text
    assert admin_client.get(f"{SAGAS}{run.id}/value/?id=other").status_code == 404


def test_without_its_version_a_saga_is_shown_but_its_payloads_are_not(admin_client):
    run = finish(start(Local, locks=["private"], c="error", undo_b="error"))
    SagaRun.objects.update(shape=1)

    page = admin_client.get(page_of(run))

    assert "Only a worker that can run local v1" in part(page, "saga-next")
    assert nodes(page)["b"] == "its undo needs a person"
    assert "private" not in page.text
    assert "/act/" not in page.text


def test_a_flow_is_shown_by_its_events(admin_client):
    for event in (Opened(), Broke("no_stock", "none left")):
        publish(event, key="k", using="inventory")
    run = wait_until(lambda: list(Parcel.runs("compensating")))[0]

    page = admin_client.get(page_of(run))

    assert list(nodes(page)) == [row[0] for row in rows(page, "saga-steps")]
    assert list(nodes(page)) == ["lab.flow.opened", "lab.flow.broke"]
    assert "no_stock none left" in part(page, "saga-failure")
    assert "It ends as undone with lab.flow.undone." in part(page, "saga-next")
    assert re.findall(r"/act/(\w+)/", page.text) == ["extend"]
    (listed,) = rows(admin_client.get(SAGAS))
    assert listed[:5] == ["k", "parcel v1", "compensating", "no_stock", "lab.flow.broke"]


def test_a_failed_undo_shows_both_errors_with_their_tracebacks(admin_client):
    run = finish(start(Local, c="error", undo_b="error"))

    page = admin_client.get(page_of(run))

    cause, blocker = part(page, "saga-failure"), part(page, "saga-undo-failure")
    assert re.match(r"Why it did not go through RuntimeError in step c c broke .*in c", cause)
    assert re.match(r"Why undoing has stopped .* undo of step b undo_b broke .*in undo_b", blocker)
    assert ["undo of b", "needs a person", "3"] in [row[:3] for row in rows(page, "saga-steps")]
    (listed,) = rows(admin_client.get(SAGAS))
    assert listed[:5] == ["k", "local v1", "compensation failed", "RuntimeError in c", "undo of b"]
    assert nodes(page) == {
        "a": "succeeded, undo to come",
        "b": "its undo needs a person",
        "c": "failed",
    }


def test_locks_lead_from_the_waiter_to_the_holder(admin_client):
    holder = start(Locking, key="holder", locks=["order:1", "seat:2"], pause="wait:go")
    reached("holder", "pause")
    waiter = start(Locking, key="waiter", locks=["order:1"])
    wait_until(lambda: waiter.refresh().status == "waiting")

    assert "order:1 held seat:2 held" in words(admin_client.get(page_of(holder)).text)
    assert f'waiting for <a href="{page_of(holder)}">' in admin_client.get(page_of(waiter)).text
    assert "order:1, until locking holder has ended" in part(
        admin_client.get(page_of(waiter)), "saga-next"
    )
    open_gate("go")
    finish(waiter)


def test_users_text_stays_text_and_every_asset_is_local(admin_client):
    run = start(Locking, key=MARKUP, locks=[MARKUP], pause="wait:go", undo_first=MARKUP)
    reached(MARKUP, "pause")
    run.cancel(reason=MARKUP, actor=MARKUP)
    open_gate("go")
    assert wait_until(lambda: "unknown behaviour" in run.timeline())

    for address in (
        page_of(run),
        SAGAS,
        f"{SAGAS}?q={MARKUP}",
        LOCKS,
        f"{SAGAS}act/pause/?id={run.id}",
    ):
        page = admin_client.get(address).text
        assert "<img src=x" not in page
        assert MARKUP in words(page)
        for asset in re.findall(r'<(?:link|script|img)\b[^>]*(?:href|src)="([^"]+)', page):
            assert finders.find(asset.removeprefix("/static/")), asset


def test_the_page_of_a_saga_with_10000_items_is_bounded(
    admin_client, django_assert_max_num_queries
):
    run = finish(start(Local))
    with connection.cursor() as cursor:
        # The rows that such a saga leaves, without the time that it takes to run.
        cursor.execute(
            """
            INSERT INTO orchestrator_step (saga_id, job, step, op, item, queue, shape, rank,
                status, attempts, error, queued_at)
            SELECT saga_id, job || n, step, op, n, queue, shape, rank, status, 1,
                CASE n WHEN 7777 THEN 'the odd one' ELSE '' END, queued_at
            FROM orchestrator_step, generate_series(1, 9999) AS n WHERE step = 'b';
            DELETE FROM orchestrator_history WHERE revision > 2;
            INSERT INTO orchestrator_history (saga_id, revision, at, events)
            SELECT saga_id, n, at, events
            FROM orchestrator_history, generate_series(4, 30000, 2) AS n
            """
        )
    state = json.loads(SagaRun.objects.get().state)[1] | {"events": 30_000}
    SagaRun.objects.update(revision=30_000, state=json.dumps([2, state]))

    with django_assert_max_num_queries(15):
        page = admin_client.get(page_of(run))

    steps = [row[0] for row in rows(page, "saga-steps")]
    assert (steps[0], steps[-3], steps[-1], len(steps)) == ("a", "b[7777]", "c", 13)
    assert steps[-2].startswith("and 9,990 more items")
    assert "Events 29,801 to 30,000 of 30,000" in page.text
    assert len(page.content) < 120_000
    first = rows(admin_client.get(page_of(run), {"history": 1}), "saga-history")
    assert (len(first), first[0][2]) == (200, "started")
    assert admin_client.get(page_of(run), {"history": "junk"}).status_code == 200


class TestWhatHappensNext:
    @pytest.fixture
    def outlook(self):
        def read(run, kind):
            return wait_until(lambda: [x for x in inspect(run.id).outlook if x.kind == kind])[0]

        return read

    def test_backoff_waits_and_timers_say_when(self, outlook):
        resting = outlook(start(Slow, act="error"), "backoff")
        assert resting.text == "act is tried again after RuntimeError (attempt 2 of 5)."
        assert timedelta(minutes=29) < resting.at - timezone.now() <= timedelta(hours=1)
        invoice = features.start(Invoice)
        paid = outlook(invoice, "signal")
        assert paid.text == "paid waits for the signal paid. On timeout the saga is undone."
        assert paid.at == invoice.refresh().waiting_for()[0].until
        assert re.fullmatch("deadline in (7 d|6 d 23 h)", outlook(invoice, "deadline").when)
        assert outlook(features.start(Napping), "timer").when.startswith("ends in")
        assert "to decide: allow or deny" in outlook(features.start(Reviewed), "decision").text
        assert "polled again" in outlook(features.start(Polling, look="again:3600"), "poll").text
        assert outlook(start(CalledBack), "callback").when.startswith("times out in")

    def test_gates_and_pauses_are_named(self, outlook):
        for key in "ab":
            finish(features.start(Broken, key=key, call="error"))
            finish(features.start(Rationed, key=key, label="t"))
        held = outlook(run := features.start(Broken), "breaker")
        assert "breaker features.broken" in held.text
        assert held.when.startswith("next trial in")
        assert "its turn at the limit" in outlook(features.start(Rationed, label="t"), "limit").text
        run.pause()
        assert "until it is resumed" in outlook(run, "paused").text
        pauses.pause(saga="local", reason="deploy", actor="ann")
        assert (
            "type local is resumed (paused by ann: deploy)" in outlook(start(Local), "paused").text
        )

    def test_a_queue_with_no_worker_is_an_alarm(self, outlook):
        run = features.start(Single)
        assert not outlook(run, "queued").alarm

        ago = timezone.now() - timedelta(minutes=2)
        SagaRun.objects.update(created_at=ago, updated_at=ago)

        late = outlook(run, "no_worker")
        assert late.alarm
        assert "queue features.own" in late.text

    def test_what_needs_a_person_says_the_way_out(self, outlook):
        doubt = outlook(start(Checkout, capture="error"), "parked")
        assert "It may have happened" in doubt.text
        assert calls("k", "capture")[0].idempotency_key in doubt.text
        expired = outlook(start(Forgetful, pay="error"), "parked")
        assert "a retry could do it twice" in expired.text

    def test_a_parent_and_its_child_lead_to_each_other(self, outlook, admin_client):
        parent = features.start(Trip, flag=True)
        child = outlook(parent, "child").other

        assert page_of(child) in admin_client.get(page_of(parent)).text
        page = admin_client.get(page_of(child))
        assert page_of(parent) in page.text
        assert "<h1>k / features.leg</h1>" in page.text


def test_items_are_counted_in_the_graph(admin_client):
    run = finish(features.start(SomeLines, items=["x", "y", "z"], y="reject", last="reject"))

    page = admin_client.get(page_of(run))

    assert nodes(page) == {"line": "undone · 2 of 3 done, 1 failed, 2 undone", "last": "failed"}
    assert 'Item line[1] "y"' in part(page, "saga-values")

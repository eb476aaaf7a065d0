import re

import pytest
from django.contrib.staticfiles import finders
from django.db import connection

from orchestrator.models import SagaRun
from tests.admin.pages import LOCKS, SAGAS, page_of, rows, words
from tests.lab.sagas import Local, Locking
from tests.lab.script import open_gate
from tests.lab.tools import finish, reached, start
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("worker")
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_completed_saga_shows_its_steps_and_history_but_no_payloads(admin_client):
    run = finish(start(Local, locks=["private"], b=["error", "apply"]))

    page = admin_client.get(page_of(run))

    assert [(*row[:3], row[5]) for row in rows(page, "saga-steps")] == [
        ("a", "succeeded", "1", ""),
        ("b", "succeeded", "2", "RuntimeError: b broke"),
        ("c", "succeeded", "1", ""),
    ]
    shown = [row[2].partition(" Traceback")[0] for row in rows(page, "saga-history")]
    assert shown == [entry.text for entry in run.history()]
    assert "private" not in page.text
    assert "a of k" not in page.text


def test_a_failed_undo_shows_both_errors_with_their_tracebacks(admin_client):
    run = finish(start(Local, c="error", undo_b="error"))

    page = admin_client.get(page_of(run))

    cause, blocker = map(words, re.findall(r"<section.*?</section>", page.text, re.DOTALL)[-2:])
    assert re.match(r"Why it did not go through RuntimeError in step c c broke .*in c", cause)
    assert re.match(r"Why undoing has stopped .* undo of step b undo_b broke .*in undo_b", blocker)
    assert ["undo of b", "needs a person", "3"] in [row[:3] for row in rows(page, "saga-steps")]
    (listed,) = rows(admin_client.get(SAGAS))
    assert listed[:4] == ["k", "local v1", "compensation failed", "RuntimeError"]


def test_locks_lead_from_the_waiter_to_the_holder(admin_client):
    holder = start(Locking, key="holder", locks=["order:1", "seat:2"], pause="wait:go")
    reached("holder", "pause")
    waiter = start(Locking, key="waiter", locks=["order:1"])
    wait_until(lambda: waiter.refresh().status == "waiting")

    assert "order:1 held seat:2 held" in words(admin_client.get(page_of(holder)).text)
    assert f'waiting for <a href="{page_of(holder)}">' in admin_client.get(page_of(waiter)).text
    assert [row[:3] for row in rows(admin_client.get(LOCKS))] == [
        ["order:1", "holder (locking)", "1"],
        ["seat:2", "holder (locking)", "0"],
    ]
    assert [row[0] for row in rows(admin_client.get(LOCKS, {"q": "seat:"}))] == ["seat:2"]
    open_gate("go")
    finish(waiter)


def test_users_text_stays_text_and_every_asset_is_local(admin_client):
    run = start(Locking, key=MARKUP, locks=[MARKUP], pause="wait:go", undo_first=MARKUP)
    reached(MARKUP, "pause")
    run.cancel(reason=MARKUP, actor=MARKUP)
    open_gate("go")
    assert wait_until(lambda: "unknown behaviour" in run.timeline())

    for address in (page_of(run), SAGAS, f"{SAGAS}?q={MARKUP}", LOCKS):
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
    SagaRun.objects.update(revision=30_000)

    with django_assert_max_num_queries(12):
        page = admin_client.get(page_of(run))

    steps = [row[0] for row in rows(page, "saga-steps")]
    assert (steps[0], steps[-3], steps[-1], len(steps)) == ("a", "b[7777]", "c", 13)
    assert steps[-2].startswith("and 9,990 more items of b")
    assert "Events 29,801 to 30,000 of 30,000" in page.text
    assert len(page.content) < 100_000
    first = rows(admin_client.get(page_of(run), {"history": 1}), "saga-history")
    assert (len(first), first[0][2]) == (200, "started")
    assert admin_client.get(page_of(run), {"history": "junk"}).status_code == 200

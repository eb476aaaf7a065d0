from decimal import Decimal

import pytest

from tests.admin.pages import SAGAS, page_of, rows, staff, words
from tests.features.sagas.children import Trip
from tests.features.sagas.protection import Rationed
from tests.features.sagas.shapes import Optimistic, Optional, Remedied, SomeLines
from tests.features.sagas.waits import Invoice, Lenient, Napping, Polling, Reviewed, Transfer
from tests.features.tools import noted, start, waiting
from tests.lab.tools import finish

pytestmark = pytest.mark.usefixtures("workers")


@pytest.fixture
def steps_of(admin_client):
    """Each step's status on a saga's page, whose history must be the saga's own."""

    def read(run):
        page = admin_client.get(page_of(run))
        shown = [row[2].partition(" Traceback")[0] for row in rows(page, "saga-history")]
        assert shown == [words(entry.text) for entry in run.history()]
        assert admin_client.get(SAGAS).status_code == 200
        return [(row[0], row[1].partition(" due ")[0]) for row in rows(page, "saga-steps")]

    return read


def test_whatever_a_saga_waits_for_is_shown(steps_of):
    for saga, step in ((Napping, "nap"), (Invoice, "paid"), (Reviewed, "review")):
        assert (step, "waiting") in steps_of(waiting(start(saga), step))
    assert ("look", "queued") in steps_of(waiting(start(Polling, look="again:3600")))
    for key in "ab":
        finish(start(Rationed, key=key, label="t"))
    assert ("call", "held") in steps_of(waiting(start(Rationed, label="t")))


def test_items_remedies_fallbacks_and_fresh_starts_are_shown(steps_of):
    lines = steps_of(finish(start(SomeLines, key="a", items=["x", "y"], y="reject")))
    assert {("line[0]", "succeeded"), ("line[1]", "failed")} < set(lines)
    remedied = steps_of(finish(start(Remedied, key="b", ship="reject")))
    assert {("ship", "failed"), ("voucher", "succeeded")} < set(remedied)
    undone = steps_of(finish(start(Optional, key="c", last="reject")))
    assert ("undo of close_books", "succeeded") in undone
    assert ("tip", "withdrawn") in steps_of(finish(start(Lenient)))
    again = steps_of(finish(start(Optimistic, key="d", size=1)))
    assert {("write", "failed"), ("write", "succeeded")} < set(again)


def test_a_parent_and_its_child_each_have_a_page(steps_of):
    run = noted(start(Trip, flag=True), "child_started")

    assert ("leg", "waiting") in steps_of(waiting(run))
    assert ("confirmation", "waiting") in steps_of(waiting(run.children()[0], "confirmation"))


def test_a_late_signal_is_shown_without_its_payload(client):
    run = finish(start(Invoice, seconds=0))
    run.signal("paid", Transfer(Decimal("987654321.25")), actor="<b>bank</b>")
    noted(run, "hold_opened")

    client.force_login(staff("viewer"))
    page = client.get(page_of(run))

    steps = [tuple(row[:2]) for row in rows(page, "saga-steps")]
    assert ("late signal for paid", "needs a person") in steps
    assert "987654321" not in page.text
    assert "&lt;b&gt;bank" in page.text

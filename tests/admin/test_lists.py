import html
import re
import time
from uuid import uuid4

import pytest
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from orchestrator.admin.sagas import SagaAdmin
from orchestrator.models import SagaRun, SemanticLock
from orchestrator.store import ids
from tests.admin.pages import LOCKS, SAGAS, page_of, rows, words
from tests.api.tools import snapshot
from tests.lab.sagas import Checkout, Local
from tests.lab.tools import start

pytestmark = pytest.mark.django_db


@pytest.fixture
def keys(admin_client):
    return lambda **query: [row[0] for row in rows(admin_client.get(SAGAS, query))]


@pytest.fixture
def lock():
    run = start(Local)
    return SemanticLock.objects.create(resource="r", saga_id=run.id, expires_at=timezone.now())


def edit(run, **columns):
    SagaRun.objects.filter(id=run.id).update(**columns)


def test_the_newest_come_first_and_pruned_ones_are_hidden(admin_client, keys):
    for age, key in enumerate(["new", "old"]):
        edit(start(Local, key=key), id=ids.first_id_at(1000 - age))
    edit(pruned := start(Local, key="pruned"), pruned=True)

    assert keys() == ["new", "old"]
    assert keys(q="pruned") == keys(q=str(pruned.id)) == []
    assert admin_client.get(page_of(pruned)).status_code == 404
    assert admin_client.get(f"{SAGAS}nonsense/change/").status_code == 404


def test_search_is_by_whole_key_or_by_id(keys):
    run = start(Local, key="order 1")
    start(Local, key="order 12")
    start(Checkout, key="order 1")
    edit(start(Local, key="x"), key="gone", name="gone", key_hash=ids.key_hash("gone", "gone"))

    assert keys(q="order 1") == keys(q=" order 1 ") == ["order 1", "order 1"]
    assert keys(q=str(run.id)) == keys(q=run.id.hex.upper()) == ["order 1"]
    assert keys(q="gone") == ["gone"]  # its class is no longer in the code
    assert keys(q="order") == keys(q="%") == keys(q="'") == keys(q=str(uuid4())) == []


def test_filters(keys):
    start(Local, key="a")
    edit(start(Local, key="b"), status="compensation_failed")
    edit(start(Checkout, key="c"), status="failed")

    assert keys(status="pending") == ["a"]
    assert sorted(keys(status="needs_person")) == ["b", "c"]
    assert keys(status="needs_person", name="local") == ["b"]
    assert keys(name="unheard of") == keys(version=2) == []


def test_filters_by_step_error_code_condition_and_age(keys):
    edit(start(Checkout, key="old"), id=ids.first_id_at(time.time() - 7200))
    edit(start(Local, key="paused"), paused=True)
    failed = {"status": "compensated", "failure_code": "no", "failure_step": "capture"}
    edit(start(Checkout, key="refused"), ended_at=timezone.now(), **failed)

    assert keys(step="a") == keys(status="paused") == ["paused"]
    assert keys(step="capture") == keys(error_code="no") == keys(ended_within=60) == ["refused"]
    assert keys(older_than=3600) == ["old"]
    assert keys(newer_than=3600.5, name="checkout", version=1, step="") == ["refused"]


@pytest.mark.parametrize(
    "query",
    [{"status": "lost"}, {"step": "\x00"}, {"older_than": "1e99"}, {"version": "x"}, {"before": 1}],
)
def test_a_bad_filter_is_explained_and_lists_nothing(admin_client, query):
    start(Local)

    response = admin_client.get(SAGAS, query)

    assert response.status_code == 400
    assert "errorlist" in response.text
    assert "result_list" not in response.text


def test_older_pages_keep_the_filter(admin_client, monkeypatch):
    monkeypatch.setattr(SagaAdmin, "list_per_page", 2)
    for number, saga in enumerate([Local, Checkout, Local, Local]):
        edit(start(saga, key=str(number)), id=ids.first_id_at(number))

    first = admin_client.get(SAGAS, {"name": "local"})
    link = html.unescape(re.search(r'href="([^"]+)" rel="next"', first.text)[1])
    second = admin_client.get(SAGAS + link)

    assert [[row[0] for row in rows(page)] for page in (first, second)] == [["3", "2"], ["0"]]
    assert 'rel="next"' not in second.text


def test_search_is_by_correlation_id_or_the_bare_number_too(keys):
    edit(start(Local, key="order:42"), correlation_id="request 7")

    assert keys(search="request 7") == keys(search="42") == ["order:42"]


def test_a_long_list_is_counted_once_up_to_a_cap_and_read_by_index(admin_client):
    with connection.cursor() as cursor:
        cursor.execute(
            """
            INSERT INTO orchestrator_saga (id, key_hash, key, name, version, shape, status,
                revision, input, state, created_at, updated_at)
            SELECT gen_random_uuid(), gen_random_uuid(), n, 'local', 1, 1, 'completed', 1, '', '',
                now(), now()
            FROM generate_series(1, 12000) AS n;
            ANALYZE orchestrator_saga
            """
        )

    def visit(**query):
        with CaptureQueriesContext(connection) as queries:
            response = admin_client.get(SAGAS, query)
        return response, [each["sql"] for each in queries if "orchestrator_saga" in each["sql"]]

    response, (count, ids, columns) = visit()

    assert "More than 10,000" in words(response.text)
    assert len(rows(response)) == 100
    assert "LIMIT 10001" in count
    assert not re.search(r'"input"', count + ids + columns)
    for sql in [ids, *visit(q="7")[1], *visit(status="failed")[1]]:
        with connection.cursor() as cursor:
            cursor.execute(f"EXPLAIN {sql}")
            assert "Seq Scan" not in str(cursor.fetchall()), sql


@pytest.mark.parametrize("lookup", ["input__contains", "state__contains", "key__icontains"])
def test_the_address_cannot_query_other_columns(admin_client, lookup):
    assert admin_client.get(SAGAS, {lookup: "secret"}).status_code == 400


def test_not_even_a_superuser_can_add_change_or_delete(admin_client, lock):
    before = snapshot()

    for base, pk in [(SAGAS, lock.saga_id), (LOCKS, lock.pk)]:
        form = {"status": "completed", "resource": "other", "post": "yes", "_saveasnew": "1"}
        for path in ("add/", f"{pk}/change/", f"{pk}/delete/"):
            assert admin_client.post(base + path, form).status_code == 403
        admin_client.post(base, {"action": "delete_selected", "_selected_action": pk, **form})
        assert f"{base}add/" not in admin_client.get(base).text

    assert snapshot() == before


def test_viewing_takes_a_permission(client, django_user_model, lock):
    pages = [SAGAS, f"{SAGAS}{lock.saga_id}/change/", LOCKS]

    def answers():
        return [client.get(page).status_code for page in pages]

    assert answers() == [302, 302, 302]
    client.force_login(user := django_user_model.objects.create_user("clerk", is_staff=True))
    assert answers() == [403, 403, 403]
    user.user_permissions.add(Permission.objects.get(codename="view_sagarun"))
    assert answers() == [200, 200, 403]
    user.user_permissions.add(Permission.objects.get(codename="view_semanticlock"))
    assert answers() == [200, 200, 200]

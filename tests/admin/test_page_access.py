"""Where the pages are and who may see them, and the pages that need no worker."""

import re
from types import ModuleType

import pytest
from django.contrib.admin import AdminSite
from django.urls import path
from django.utils import timezone

from orchestrator.admin import register
from orchestrator.authoring import registry
from orchestrator.core.masking import MASK
from orchestrator.models import IdempotencyRecord, SagaRun
from tests.admin.desk import ROOT, Errand, Refund, clerk
from tests.admin.pages import rows, words
from tests.lab.tools import start
from tests.messaging import services

pytestmark = pytest.mark.django_db

PERMISSIONS = {
    "dashboard": "view_sagarun",
    "decision": "view_sagarun",
    "pause": "view_sagarun",
    "breaker": "view_sagarun",
    "definition": "view_sagarun",
    "semanticlock": "view_semanticlock",
    "deadletter": "view_deadletter",
    "subscriber": "view_subscriber",
    "idempotencyrecord": "view_idempotencyrecord",
}


def own_site(settings):
    register(site := AdminSite("operations"))
    settings.ROOT_URLCONF = urls = ModuleType("urls")
    urls.urlpatterns = [path("ops/", site.urls)]


def indexed(client, index):
    return set(re.findall(r'href="[\w/]*/orchestrator/(\w+)/"', client.get(index).text))


def test_each_page_takes_its_permission_and_is_in_the_index(client):
    assert {client.get(f"{ROOT}{page}/").status_code for page in PERMISSIONS} == {302}
    for codename in set(PERMISSIONS.values()):
        user = clerk(codename)
        allowed = {page for page, needs in PERMISSIONS.items() if needs == codename}
        answers = {page: user.get(f"{ROOT}{page}/").status_code for page in PERMISSIONS}
        assert answers == {page: 200 if page in allowed else 403 for page in PERMISSIONS}
        assert indexed(user, "/admin/") - {"sagarun"} == allowed
    for below in ("dashboard/steps/", "semanticlock/waiters/", "deadletter/letter/a:inbox:1/"):
        assert clerk().get(ROOT + below).status_code == 403


def test_no_page_has_a_form_for_its_model(admin_client):
    for page in PERMISSIONS:
        for form in ("add/", "1/change/", "1/delete/"):
            assert admin_client.post(f"{ROOT}{page}/{form}", {"post": "yes"}).status_code == 403


def test_the_pages_work_on_a_site_of_ones_own(admin_client, settings):
    own_site(settings)
    start(Errand)

    assert indexed(admin_client, "/ops/") == {*PERMISSIONS, "sagarun"}
    for page in PERMISSIONS:
        links = re.findall(
            r'(?:href|action)="(.*?)"', admin_client.get(f"/ops/orchestrator/{page}/").text
        )
        assert "/ops/orchestrator/dashboard/" in links
        assert not [link for link in links if not link or link.startswith(("/admin/", "http"))]


def test_a_participant_has_only_the_pages_that_need_no_sagas(admin_client, settings):
    key = f"{start(Errand).id}:0:hold:0:do"
    for database in ("inventory", "shipping"):
        IdempotencyRecord.objects.using(database).create(
            key=key, outcome="done", value=f'"{database}"', origin="shop", created_at=timezone.now()
        )
    settings.SAGAS = {"DATABASE": None}
    own_site(settings)

    pages = indexed(admin_client, "/ops/")

    assert pages == {"breaker", "deadletter", "subscriber", "idempotencyrecord"}
    assert {admin_client.get(f"/ops/orchestrator/{page}/").status_code for page in pages} == {200}
    assert admin_client.get("/ops/orchestrator/dashboard/").status_code == 404
    found = rows(admin_client.get("/ops/orchestrator/idempotencyrecord/", {"q": key[:36]}))
    # No participant works in the second, so nothing tells what is secret there.
    assert {row[1]: row[4].split()[-1] for row in found} == {
        services.Far.db: '"inventory"',
        "shipping": f'"{MASK}"',
    }


def test_definitions_have_pages_and_a_missing_one_is_reported(admin_client):
    start(Errand, key="a")
    SagaRun.objects.filter(id=start(Errand, key="b").id).update(version=7, shape=7)

    page = admin_client.get(f"{ROOT}definition/")

    versions = [row[:3] for row in rows(page, "saga-sagas") if row[0].startswith(Errand.name)]
    assert versions == [["desk.errand v1", "newest", "1"], ["desk.errand v7", "missing", "1"]]
    assert "parcel v1" in [row[0] for row in rows(page, "saga-flows")]
    assert ["far", "shipping", "hold"] in [row[:3] for row in rows(page, "saga-commands")]
    assert "desk.charged enter external" in words(page.text)
    links = re.findall(r'href="([^"]+/graph/)"', page.text)
    assert len(links) == len(registry.definitions())
    pages = {link.split("/")[-3]: admin_client.get(link) for link in links if "desk." in link}
    assert {each.status_code for each in pages.values()} == {200}
    refund = pages[f"{Refund.name}@1"]
    assert re.findall(r'data-step="(\w+)"', refund.text) == ["look_up", "review", "book"]
    assert [row[2] for row in rows(refund, "saga-policies")] == [
        "db inventory",
        "asks review, up to 1 d",
        "db default",
    ]
    assert admin_client.get(f"{ROOT}definition/parcel@1/graph/").status_code == 200
    assert admin_client.get(f"{ROOT}definition/desk.errand@7/graph/").status_code == 404


def test_the_tabs_are_the_pages_that_one_may_see():
    page = clerk("view_deadletter").get(f"{ROOT}deadletter/")
    every = clerk(*set(PERMISSIONS.values())).get(f"{ROOT}dashboard/steps/")

    def tabs(page):
        bar = re.search(r'aria-label="Sagas">(.*?)</nav>', page.text, re.DOTALL)[1]
        return re.findall(r'<a href="[^"]+"( aria-current)?[^>]*>(.*?)</a>', bar)

    assert tabs(page) == [(" aria-current", "Dead letters")]
    assert tabs(every)[:3] == [(" aria-current", "Dashboard"), ("", "Sagas"), ("", "Decisions")]

"""This module is also the URLconf of a project whose only admin site is its own."""

import re

import pytest
from django.contrib.admin import AdminSite
from django.urls import path

from orchestrator.admin import register
from tests.admin.pages import confirm, told
from tests.lab.sagas import Local
from tests.lab.tools import start

register(site := AdminSite(name="on_call"))
urlpatterns = [path("on-call/", site.urls)]


@pytest.mark.urls(__name__)
@pytest.mark.django_db
def test_every_link_stays_on_the_site_whatever_the_language(admin_client, settings):
    settings.LANGUAGE_CODE, settings.USE_THOUSAND_SEPARATOR = "de", True
    run = start(Local)

    listed = admin_client.get("/on-call/orchestrator/sagarun/")
    page = admin_client.get(re.search(rf'href="([^"]+{run.id}/change/)"', listed.text)[1])
    previewed = admin_client.get(re.search(r'id="saga-pause" href="([^"&]+)', page.text)[1])

    assert told(confirm(admin_client, previewed)) == ["Pause: done for 1 saga."]
    assert run.refresh().paused
    assert not re.search(r'(href|action)="/admin/', listed.text + page.text + previewed.text)
    assert not re.search(r' (x|width)="\d+,', page.text)

import sys

import pytest
from django.db import connections
from prometheus_client import CollectorRegistry
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from orchestrator.monitoring.collector import SagaCollector
from tests.metrics.conftest import TOKEN

URL = "/sagas/metrics"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


def test_it_does_not_exist_until_a_token_is_set(client, settings):
    settings.SAGAS = {}

    for headers in ({}, SIGNED, {"Authorization": "Bearer None"}):
        assert client.get(URL, headers=headers).status_code == 404


@pytest.mark.usefixtures("scrape")
@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer é", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN}x"]
)
def test_a_wrong_token_is_refused_before_any_query(client, header):
    response = client.get(URL, headers={"Authorization": header})

    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.usefixtures("scrape")
def test_without_the_extra_it_says_what_to_install(client, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)

    response = client.get(URL, headers=SIGNED)

    assert response.status_code == 501
    assert b"django-celery-sagas[metrics]" in response.content


@pytest.mark.django_db
@pytest.mark.usefixtures("scrape")
def test_it_speaks_openmetrics_when_asked(client):
    accept = {"Accept": "application/openmetrics-text; version=1.0.0"}

    response = client.get(URL, headers=SIGNED | accept)

    assert "no-store" in response["Cache-Control"]
    assert "saga_started" in [m.name for m in text_string_to_metric_families(response.text)]


@pytest.mark.django_db
def test_the_collector_joins_a_projects_own_registry(django_assert_num_queries):
    registry = CollectorRegistry(auto_describe=True)
    with django_assert_num_queries(0):
        registry.register(SagaCollector())

    assert registry.get_sample_value("saga_completed_total", {"saga": "local"}) == 0


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("alias", ["default", "payment"])
def test_a_database_that_is_down_is_reported_and_not_read_as_zero(scrape, monkeypatch, alias):
    connections[alias].close()
    monkeypatch.setitem(connections[alias].settings_dict, "NAME", "dropped")
    monkeypatch.setitem(connections[alias].settings_dict, "ATOMIC_REQUESTS", True)

    found = scrape()

    assert found("saga_database_up", database=alias) == 0
    assert found("saga_database_up", database="inventory") == 1
    assert found.all("saga_dead_letters", database=alias) == []
    assert bool(found.all("saga_unfinished")) == (alias != "default")

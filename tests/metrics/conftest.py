import pytest
from prometheus_client.parser import text_string_to_metric_families

TOKEN = "a-token-for-the-tests"


class Scrape:
    def __init__(self, text):
        self.samples = [s for found in text_string_to_metric_families(text) for s in found.samples]

    def __call__(self, name, /, **labels):
        """The value of the one series that has these labels."""
        (value,) = self.all(name, **labels)
        return value

    def all(self, name, /, **labels):
        wanted = labels.items()
        return [s.value for s in self.samples if s.name == name and wanted <= s.labels.items()]


@pytest.fixture
def scrape(client, settings):
    settings.SAGAS = {"METRICS_TOKEN": TOKEN}

    def scrape():
        response = client.get("/sagas/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
        assert response.status_code == 200
        return Scrape(response.content.decode())

    return scrape

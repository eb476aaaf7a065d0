import pytest
from redis import Redis

from orchestrator.transport import sender


@pytest.fixture(autouse=True)
def _on_real_servers(transactional_db):
    yield
    # What this process has yet to publish must not turn up in the next test's queues.
    sender.flush(timeout=15)


@pytest.fixture
def redis(services):
    with Redis.from_url(services.redis_url, socket_timeout=30) as client:
        yield client

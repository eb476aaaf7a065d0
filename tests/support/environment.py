"""The environment that points this process, and every child of it, at the test servers."""

import os
import secrets
from pathlib import Path

from orchestrator.local import create_database

ROOT = Path(__file__).resolve().parents[2]
PYTHONPATH = os.pathsep.join(map(str, [ROOT, ROOT / "tests/support/startup"]))
DATABASE = "test"
SERVICES = ("inventory", "payment", "shipping")


def point_at(services):
    """Create the four databases, and forget whatever names a server outside the test run."""
    for name in list(os.environ):
        if name.startswith(("CELERY_", "STRIPE_", "GATEWAY_", "REDIS_", "PG")) or name.endswith(
            "_DATABASE_URL"
        ):
            del os.environ[name]
    for service in SERVICES:
        create_database(services.database_url, f"{DATABASE}_{service}")
    os.environ.update(
        DJANGO_SETTINGS_MODULE="tests.settings",
        DATABASE_URL=create_database(services.database_url, DATABASE),
        REDIS_URL=services.redis_url,
        SECRET_KEY=secrets.token_urlsafe(50),
    )


def subprocess_env(overrides=None):
    """The whole environment for a child that uses the test databases. None unsets a variable."""
    env = {**os.environ, "PYTHONPATH": PYTHONPATH, "PYTHONUNBUFFERED": "1", **(overrides or {})}
    return {name: value for name, value in env.items() if value is not None}

import subprocess
import sys

import pytest
from django.core.management import call_command
from django.db import connections

from tests.support import ROOT, subprocess_env

pytestmark = pytest.mark.django_db(transaction=True)

APPS = ("orders", "inventory", "payment", "shipping")


def test_the_migrations_match_the_models():
    call_command("makemigrations", *APPS, "--check", "--dry-run")


@pytest.mark.parametrize("table", ["orders_order", "inventory_stockitem", "shipping_shipment"])
def test_a_service_has_its_tables_in_its_own_database_alone(table):
    holders = [
        each.alias for each in connections.all() if table in each.introspection.table_names()
    ]

    assert holders == [table.split("_")[0].replace("orders", "default")]


def test_missing_addresses_are_named_and_never_guessed():
    unset = dict.fromkeys(["DATABASE_URL", "REDIS_URL", "SECRET_KEY", "DJANGO_SETTINGS_MODULE"])

    result = subprocess.run(
        [sys.executable, ROOT / "manage.py", "shop_audit"],
        env=subprocess_env(unset),
        capture_output=True,
        text=True,
    )

    assert result.returncode == 2
    assert "DATABASE_URL is not set" in result.stderr
    assert "REDIS_URL is not set" in result.stderr

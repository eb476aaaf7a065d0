"""The shop's settings, pointed at the rig. The engine keeps its defaults unless the run says."""

import json
import os
from datetime import timedelta
from typing import Any

from sagas_project import settings as shop
from sagas_project.settings import *  # noqa: F403

_durations = json.loads(os.environ["CHAOS_DURATIONS"])
SAGAS: dict[str, Any] = {  # type: ignore[no-redef]
    **shop.SAGAS,
    **{name: timedelta(seconds=seconds) for name, seconds in _durations.items()},
}

CELERY_BROKER_URL = os.environ["CHAOS_BROKER_URL"]

for _database in shop.DATABASES.values():
    # libpq tries the ports in turn, which lets a proxy step in for as long as a fault lasts.
    if _ports := os.environ.get("CHAOS_DATABASE_PORTS"):
        _database["HOST"] = ",".join(_database["HOST"] for _ in _ports.split(","))
        _database["PORT"] = _ports
    _database["DISABLE_SERVER_SIDE_CURSORS"] = "CHAOS_PGBOUNCER" in os.environ

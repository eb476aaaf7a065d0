"""Settings for the peers, which keep their database connections and load none of the engine."""

import dj_database_url

INSTALLED_APPS = ["benchmarks.workload"]
DATABASES = {"default": dj_database_url.config(conn_max_age=None)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"

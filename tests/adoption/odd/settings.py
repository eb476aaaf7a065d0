import os

import dj_database_url


class ReplicaRouter:
    def db_for_read(self, model, **hints):
        return "replica"

    def db_for_write(self, model, **hints):
        return "default"

    def allow_relation(self, first, second, **hints):
        return True

    def allow_migrate(self, db, app_label, **hints):
        return db == "default"


SECRET_KEY = os.environ["SECRET_KEY"]
ALLOWED_HOSTS = ["127.0.0.1"]
INSTALLED_APPS = [
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "orchestrator",
    "tests.adoption.odd",
]
AUTH_USER_MODEL = "odd.Member"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
TIME_ZONE = "Asia/Kathmandu"

_primary = dj_database_url.parse(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {**_primary, "ATOMIC_REQUESTS": True},
    # A copy that never catches up, so whatever reads sagas from it finds none.
    "replica": {
        **_primary,
        "NAME": f"{_primary['NAME']}_replica",
        "OPTIONS": {"options": "-c default_transaction_read_only=on"},
        "TEST": {"MIRROR": "default"},
    },
}
DATABASE_ROUTERS = [f"{__name__}.ReplicaRouter"]

CELERY_BROKER_URL = CELERY_RESULT_BACKEND = os.environ["REDIS_URL"]
CELERY_TASK_ACKS_LATE = True
CELERY_TASK_ROUTES = {"*": {"queue": "reports"}}
CELERY_TIMEZONE = TIME_ZONE
CELERY_BEAT_SCHEDULE = {"own": {"task": "odd.tick", "schedule": 1}}

ROOT_URLCONF = "tests.adoption.odd.urls"
STATIC_URL = "static/"
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

"""System checks: a bad definition or set-up is reported with its fix."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from celery import current_app
from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import ProgrammingError, connections, router, transaction

from orchestrator.api.operations import versions
from orchestrator.authoring import registry, subscribers, usage
from orchestrator.authoring.definition import Definition
from orchestrator.conf import options
from orchestrator.core.plan import Guard
from orchestrator.errors import DefinitionError
from orchestrator.store import db, outbox
from orchestrator.transport.chains import broker_queue


@checks.register("sagas")
def check_sagas(**kwargs: Any) -> list[checks.CheckMessage]:
    try:
        options()
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), id="sagas.E001")]
    found = [*_check_home(), *_check_celery(), *_check_services()]
    for definition in registry.definitions():
        found += _check_definition(definition)
    return [*found, *_check_guards(), *_check_pools()]


@checks.register(checks.Tags.database)
def check_tables(databases: Sequence[str] | None = None, **kwargs: Any) -> list[checks.Warning]:
    """A warning only, since `migrate` runs this check before it makes the tables."""
    if any(message.is_serious() for message in check_sagas()):
        return []
    used = usage.databases()
    return [*_check_saga_tables(databases or ())] + [
        checks.Warning(
            f"The database {alias!r} lacks the engine's tables, so its steps cannot run yet.",
            hint=f"Run: manage.py migrate --database {alias}",
            id="sagas.W002",
        )
        for alias in databases or ()
        if alias in used
        and connections[alias].introspection.table_names()
        and not outbox.exists(using=alias)
    ]


def _check_saga_tables(databases: Sequence[str]) -> Iterator[checks.Warning]:
    for alias in (alias for alias in databases if alias in options().databases):
        tables = connections[alias].introspection.table_names()
        if outbox.exists(using=alias) and "orchestrator_saga" not in tables:
            yield checks.Warning(
                f"The database {alias!r} was migrated as a service's, and cannot store sagas.",
                hint="Name a new database in SAGAS, and then migrate it.",
                id="sagas.W009",
            )


@checks.register(checks.Tags.database)
def check_versions(databases: Sequence[str] | None = None, **kwargs: Any) -> list[checks.Warning]:
    """`migrate` runs this too, so every deploy hears of the sagas that it would strand."""
    if any(message.is_serious() for message in check_sagas()):
        return []
    if options().saga_database not in (databases or ()):
        return []
    try:
        with transaction.atomic(using=options().database):
            stranding = [use for use in versions.survey() if use.strands]
    except ProgrammingError:
        return []  # the tables are not migrated yet
    return [checks.Warning(str(use), id="sagas.W004") for use in stranding]


def _check_home() -> Iterator[checks.CheckMessage]:
    if options().coordinates:
        yield from _check_database(options().database, "SAGAS['DATABASE']", "sagarun")
        names = {found.plan.name for found in registry.definitions()}
        for name, alias in options().database_for.items():
            user = f"SAGAS['DATABASE_FOR'][{name!r}]"
            yield from _check_database(alias, user, "sagarun")
            if name not in names:
                yield checks.Warning(
                    f"{user} names no saga.", hint="Use the saga's name.", id="sagas.W008"
                )
    elif registry.definitions():
        yield checks.Error(
            "This project defines sagas, but SAGAS['DATABASE'] is None.",
            hint="Name the database that is to store them.",
            id="sagas.E009",
        )


def _check_services() -> Iterator[checks.CheckMessage]:
    try:
        services = usage.services()
    except DefinitionError as error:
        yield checks.Error(str(error), id="sagas.E010")
        return
    for user, (alias, queue) in services.items():
        yield from _check_database(alias, user, "inboxmessage")
        yield from _check_queues(user, {queue})
    listens_elsewhere = any(found.sources for found in subscribers.known().values())
    if (listens_elsewhere or not options().coordinates) and broker_queue("") == "celery":
        yield checks.Warning(
            "This project talks to another through the broker, but its default queue is 'celery'. "
            "If the other's is too, each takes the other's messages.",
            hint="Set SAGAS['DEFAULT_QUEUE'] to a queue that only this project's workers serve.",
            id="sagas.W007",
        )


def _check_guards() -> Iterator[checks.CheckMessage]:
    rules: dict[str, set[Guard]] = {}
    for newest in {found.plan.name: found for found in registry.definitions()}.values():
        for guard in (guard for step in newest.plan.steps for guard in step.guards):
            rules.setdefault(guard.name, set()).add(guard)
    with suppress(DefinitionError):  # that is another check's to report
        for _, _, guard in subscribers.guards():
            rules.setdefault(guard.name, set()).add(guard)
    for name in sorted(name for name, found in rules.items() if len(found) > 1):
        yield checks.Error(
            f"Steps or handlers share {name!r} but give it different settings.",
            hint="Define it once, as a constant, and pass that to each.",
            id="sagas.E008",
        )


def _check_definition(definition: Definition) -> Iterator[checks.CheckMessage]:
    plan, saga = definition.plan, definition.saga
    label = f"{saga.__module__}.{saga.__qualname__}"
    for problem in definition.problems:
        yield checks.Error(f"{plan}: {problem}", obj=label, id="sagas.E002")
    for warning in definition.warnings:
        yield checks.Warning(f"{plan}: {warning}", obj=label, id="sagas.W001")
    users = {p.db: step.name for step in plan.steps for p in step.policies.values() if p.db}
    for alias, step in users.items():
        yield from _check_database(alias, f"{plan}: step {step!r}", "idempotencyrecord")
    asked = {code.step.options.get("permission") for code in definition.code.values()} - {None}
    for permission in sorted(map(str, asked - _permissions())) if asked else ():
        yield checks.Warning(
            f"{plan} asks for the permission {permission!r}, which no model declares.",
            hint="Correct it, or add it to a model's Meta.permissions.",
            obj=label,
            id="sagas.W006",
        )
    policies = [policy for step in plan.steps for policy in step.policies.values()]
    queues = {queue for p in policies for queue in (p.queue, p.remote) if queue is not None}
    yield from _check_queues(str(plan), queues)


def _check_queues(user: str, queues: set[str]) -> Iterator[checks.CheckMessage]:
    conf = current_app.conf
    if conf.task_queues and not conf.task_create_missing_queues:
        for queue in sorted(set(map(broker_queue, queues)) - set(current_app.amqp.queues)):
            yield checks.Error(
                f"{user} uses the queue {queue!r}, which Celery does not know.",
                hint="Add it to task_queues, or correct queue=.",
                id="sagas.E006",
            )


def _permissions() -> set[str]:
    return {
        f"{meta.app_label}.{codename}"
        for meta in (model._meta for model in apps.get_models())
        for codename in (
            *(codename for codename, _ in meta.permissions),
            *(f"{action}_{meta.model_name}" for action in meta.default_permissions),
        )
    }


def _check_pools() -> Iterator[checks.CheckMessage]:
    needed = options().connected_calls + 2
    for alias, database in settings.DATABASES.items():
        given: Any = database
        if pool := given.get("OPTIONS", {}).get("pool"):
            sizes = {} if pool is True else pool
            if (sizes.get("max_size") or sizes.get("min_size", 4)) < needed:
                yield checks.Warning(
                    f"The pool of {alias!r} is too small for external steps that use the ORM.",
                    hint=f"Give it a max_size of {needed} for each worker thread, or lower "
                    "SAGAS['CONNECTED_CALLS'].",
                    id="sagas.W005",
                )


def _check_database(alias: str, user: str, model_name: str) -> Iterator[checks.CheckMessage]:
    if alias not in settings.DATABASES:
        yield checks.Error(
            f"{user} names the database {alias!r}, which is not in DATABASES.",
            hint=f"Add it, or use one of {', '.join(settings.DATABASES)}.",
            id="sagas.E003",
        )
    elif not db.is_postgres(alias):
        yield checks.Error(
            f"{user} names the database {alias!r}, which is not Postgres.",
            hint="Set its ENGINE to 'django.db.backends.postgresql'.",
            id="sagas.E004",
        )
    elif not router.allow_migrate_model(alias, apps.get_model("orchestrator", model_name)):
        yield checks.Error(
            f"{user} needs the engine's tables in {alias!r}, but a router keeps them out.",
            hint="Put 'orchestrator.routers.SagaRouter' first in DATABASE_ROUTERS.",
            id="sagas.E005",
        )


def _check_celery() -> Iterator[checks.CheckMessage]:
    if current_app.main == "default":
        yield checks.Warning(
            "No Celery app is loaded, so starts wait for a worker's sweep to find them.",
            hint="Import your project's Celery app in its __init__.py.",
            id="sagas.W003",
        )
    if current_app.conf.task_protocol != 2:
        yield checks.Error(
            "Saga chains need Celery's message protocol 2.",
            hint="Remove the task_protocol setting.",
            id="sagas.E007",
        )

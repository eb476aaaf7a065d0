import io
from datetime import timedelta

from django.apps import apps
from django.core.management import call_command
from django.db import connections, router, transaction
from django.db.models import F

from orchestrator import Saga, step
from orchestrator.models import SagaRun


def saga_taking(annotation):
    class Taking(Saga[annotation]):
        name = "taking"

        @step(db="default", no_undo=True)
        def only(self) -> None: ...

    return Taking


def snapshot():
    """Every row of the engine's tables, in every database. Empty tables are left out."""
    return {
        (alias, model.__name__): rows
        for model in apps.get_app_config("orchestrator").get_models()
        for alias in connections
        if router.allow_migrate_model(alias, model) and model.__name__ != "Sweep"
        if (rows := sorted(model.objects.using(alias).values_list(), key=repr))
    }


def command(*arguments):
    call_command(*arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue().strip()


def backdate_end(run, *, days):
    SagaRun.objects.filter(id=run.id).update(ended_at=F("ended_at") - timedelta(days=days))


def mark_ended(run):
    """For sagas that no worker knows, where only what pruning keeps of them matters."""
    ended_at = F("created_at") - timedelta(days=2)
    SagaRun.objects.filter(id=run.id).update(status="completed", ended_at=ended_at)


def leave_in_outbox(send):
    """As if the process had died just after its commit."""
    with transaction.atomic(using="inventory"):
        send()
        connections["inventory"].run_on_commit.clear()

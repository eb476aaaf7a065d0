"""The admin lists only models, so each of its pages that has no table gets a proxy here."""

from orchestrator.models.messages import InboxMessage
from orchestrator.models.sagas import SagaRun


class Dashboard(SagaRun):
    class Meta:
        proxy = True
        verbose_name_plural = "dashboard"
        default_permissions = ()


class Decision(SagaRun):
    class Meta:
        proxy = True
        default_permissions = ()


class Breaker(SagaRun):
    class Meta:
        proxy = True
        verbose_name_plural = "breakers and limits"
        default_permissions = ()


class Definition(SagaRun):
    class Meta:
        proxy = True
        default_permissions = ()


class DeadLetter(InboxMessage):
    class Meta:
        proxy = True
        default_permissions = ["view"]


class Subscriber(InboxMessage):
    class Meta:
        proxy = True
        default_permissions = ["view"]

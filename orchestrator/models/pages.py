"""The admin lists only models, so each of its pages that has no table gets a proxy here.

No page reads its proxy's rows, so which model it stands for does not matter.
"""

from orchestrator.models.operations import Pause


class Dashboard(Pause):
    class Meta:
        proxy = True
        verbose_name_plural = "dashboard"
        default_permissions = ()


class Decision(Pause):
    class Meta:
        proxy = True
        default_permissions = ()


class Breaker(Pause):
    class Meta:
        proxy = True
        verbose_name_plural = "breakers and limits"
        default_permissions = ()


class Definition(Pause):
    class Meta:
        proxy = True
        default_permissions = ()


class DeadLetter(Pause):
    class Meta:
        proxy = True
        default_permissions = ["view"]


class Subscriber(Pause):
    class Meta:
        proxy = True
        default_permissions = ["view"]

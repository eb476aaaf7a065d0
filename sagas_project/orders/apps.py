from importlib import import_module

from django.apps import AppConfig
from django.core import checks

from sagas_project.orders.checks import check_environment


class OrdersConfig(AppConfig):
    name = "sagas_project.orders"

    def ready(self) -> None:
        checks.register(check_environment)
        import_module(f"{self.name}.receivers")

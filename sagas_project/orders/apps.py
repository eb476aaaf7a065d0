from importlib import import_module

from django.apps import AppConfig
from django.core import checks

from sagas_project.orders.checks import check_environment, check_secret_key


class OrdersConfig(AppConfig):
    name = "sagas_project.orders"

    def ready(self) -> None:
        checks.register(check_environment)
        checks.register(check_secret_key, deploy=True)
        import_module(f"{self.name}.receivers")

from django.apps import AppConfig


class ApiConfig(AppConfig):
    name = "sagas_project.api"
    label = "shop_api"

from django.apps import AppConfig


class Config(AppConfig):
    name = "benchmarks.admin"
    label = "admin_benchmark"

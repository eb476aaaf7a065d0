"""Optional: `path("sagas/", include("orchestrator.urls"))`."""

from django.urls import path

from orchestrator.views import callbacks, metrics

app_name = "sagas"
urlpatterns = [
    path("callback/<str:token>", callbacks.finish, name="callback"),
    path("metrics", metrics.scrape, name="metrics"),
]

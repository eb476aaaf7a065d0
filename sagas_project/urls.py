from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

admin.site.site_header = "Reference shop"

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("api/", include("sagas_project.api.urls")),
    path("sagas/", include("orchestrator.urls")),
    path("webhooks/", include("payment.urls")),
]

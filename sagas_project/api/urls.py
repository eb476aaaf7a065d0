from django.urls import path

from sagas_project.api import views

app_name = "shop_api"
urlpatterns = [
    path("orders/", views.place, name="orders"),
    # Django would redirect this one, and most clients follow a redirect with a GET.
    path("orders", views.place),
    path("orders/<slug:number>/", views.show, name="order"),
]

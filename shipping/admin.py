from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.http import HttpRequest

from shipping.models import ReturnLabel, Shipment

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


class ReadOnlyAdmin(ModelAdmin):
    """An edit here would go behind a saga's back."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Shipment)
class ShipmentAdmin(ReadOnlyAdmin):
    list_display = ["id", "order_number", "country", "units", "status", "dispatched_at"]
    list_filter = ["status"]
    search_fields = ["order_number__exact"]


@admin.register(ReturnLabel)
class ReturnLabelAdmin(ReadOnlyAdmin):
    list_display = ["id", "shipment", "units", "status", "issued_at"]
    list_filter = ["status"]
    search_fields = ["shipment__order_number__exact"]

from typing import TYPE_CHECKING

from django.contrib import admin
from django.http import HttpRequest

from shipping.models import Shipment

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Shipment]
else:
    ModelAdmin = admin.ModelAdmin


@admin.register(Shipment)
class ShipmentAdmin(ModelAdmin):
    """Read-only, since an edit here would go behind a saga's back."""

    list_display = ["id", "order_number", "country", "units", "status", "dispatched_at"]
    list_filter = ["status"]
    search_fields = ["order_number__exact"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

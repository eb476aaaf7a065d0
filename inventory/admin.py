from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.http import HttpRequest

from inventory.models import (
    Delivery,
    DeliveryLine,
    Reservation,
    ReservationLine,
    Restock,
    StockItem,
    WriteOff,
)

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    TabularInline = admin.TabularInline[Any, Any]
else:
    ModelAdmin = admin.ModelAdmin
    TabularInline = admin.TabularInline


class ReadOnly:
    """Stock moves only through `inventory.stock`, which keeps the counts and the records equal."""

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(StockItem)
class StockItemAdmin(ReadOnly, ModelAdmin):
    list_display = ["code", "on_hand", "reserved", "available"]
    ordering = ["code"]
    search_fields = ["^code"]


class DeliveryLines(ReadOnly, TabularInline):
    model = DeliveryLine
    fields = readonly_fields = ("item_id", "quantity")


@admin.register(Delivery)
class DeliveryAdmin(ReadOnly, ModelAdmin):
    list_display = ["reference", "received_at"]
    search_fields = ["reference"]
    inlines = [DeliveryLines]


class ReservationLines(ReadOnly, TabularInline):
    model = ReservationLine
    fields = readonly_fields = ("item_id", "quantity", "missing")


@admin.register(Reservation)
class ReservationAdmin(ReadOnly, ModelAdmin):
    list_display = ["id", "order_number", "status", "pending_for", "created_at"]
    list_filter = ["status"]
    search_fields = ["order_number__exact"]
    inlines = [ReservationLines]


@admin.register(Restock)
class RestockAdmin(ReadOnly, ModelAdmin):
    list_display = fields = readonly_fields = ("order_number", "item_id", "quantity", "created_at")
    search_fields = ["order_number__exact"]


@admin.register(WriteOff)
class WriteOffAdmin(ReadOnly, ModelAdmin):
    list_display = fields = readonly_fields = ("reference", "item_id", "quantity", "created_at")
    search_fields = ["reference"]

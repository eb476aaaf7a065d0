from typing import TYPE_CHECKING

from django.contrib import admin
from django.http import HttpRequest

from sagas_project.orders.cart import pounds
from sagas_project.orders.models import Order, OrderLine

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Order]
    TabularInline = admin.TabularInline[OrderLine, Order]
else:
    ModelAdmin = admin.ModelAdmin
    TabularInline = admin.TabularInline


class ReadOnly:
    """Only its saga changes an order."""

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


class Lines(ReadOnly, TabularInline):
    model = OrderLine


@admin.register(Order)
class OrderAdmin(ReadOnly, ModelAdmin):
    list_display = ["number", "status", "total", "country", "rejection_code", "placed_at"]
    list_filter = ["status"]
    search_fields = ["number__exact", "customer__exact"]
    exclude = ["fingerprint"]
    inlines = [Lines]

    @admin.display(ordering="total_pence")
    def total(self, order: Order) -> str:
        return pounds(order.total_pence)

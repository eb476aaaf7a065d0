"""Read-only: a row edited by hand would no longer match the gateway."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from payment.models import (
    DATABASE,
    BankTransfer,
    Payment,
    PaymentDispute,
    PaymentRefund,
    WebhookEvent,
)

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


class ReadOnlyAdmin(ModelAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).using(DATABASE)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Payment)
class PaymentAdmin(ReadOnlyAdmin):
    list_display = ["order", "status", "pence", "captured_pence", "intent_id", "created_at"]
    list_filter = ["status"]
    search_fields = ["order", "intent_id"]


@admin.register(PaymentRefund)
class RefundAdmin(ReadOnlyAdmin):
    list_display = ["refund_id", "payment", "pence", "status", "sent_back", "created_at"]
    list_filter = ["status", "sent_back"]
    search_fields = ["refund_id", "payment__order"]


@admin.register(BankTransfer)
class TransferAdmin(ReadOnlyAdmin):
    list_display = ["transfer_id", "payment", "pence", "reference", "received_at"]
    search_fields = ["transfer_id", "payment__order", "reference"]


@admin.register(PaymentDispute)
class DisputeAdmin(ReadOnlyAdmin):
    list_display = ["dispute_id", "payment", "pence", "status", "reason", "as_of"]
    list_filter = ["status"]
    search_fields = ["dispute_id", "payment__order"]


@admin.register(WebhookEvent)
class EventAdmin(ReadOnlyAdmin):
    list_display = ["event_id", "type", "payment", "happened_at", "received_at"]
    list_select_related = ["payment"]
    search_fields = ["event_id", "object_id", "payment__order"]

from django.db import models
from django.db.models import F, Q

from orchestrator.pending import PendingFor


class StockItem(models.Model):
    code = models.CharField(max_length=32, primary_key=True)
    on_hand = models.PositiveBigIntegerField(default=0)
    reserved = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(reserved__lte=F("on_hand")), name="never_oversold")
        ]

    def __str__(self) -> str:
        return self.code

    @property
    def available(self) -> int:
        return self.on_hand - self.reserved


class Delivery(models.Model):
    """Goods that came in. The reference makes a repeated delivery note harmless."""

    reference = models.CharField(max_length=100, unique=True)
    received_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return self.reference


class DeliveryLine(models.Model):
    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="lines")
    item = models.ForeignKey(StockItem, models.PROTECT, related_name="+")
    quantity = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"{self.quantity} x {self.item_id}"


def release_orphans(reservations: "models.QuerySet[Reservation]") -> None:
    """Stock must not stay held for a saga that has ended."""
    from inventory import stock  # It imports this module.

    stock.release(*reservations.values_list("pk", flat=True))


class Reservation(models.Model):
    class Status(models.TextChoices):
        HELD = "held"
        COMMITTED = "committed"
        RELEASED = "released"

    order_number = models.CharField(max_length=32, db_index=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.HELD)
    pending_for = PendingFor(on_orphan=release_orphans)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Reservation {self.pk} for order {self.order_number}"


class ReservationLine(models.Model):
    """A write-off of units that are held here moves them from `quantity` to `missing`."""

    reservation = models.ForeignKey(Reservation, models.CASCADE, related_name="lines")
    item = models.ForeignKey(StockItem, models.PROTECT, related_name="+")
    quantity = models.PositiveBigIntegerField()
    missing = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.quantity} x {self.item_id}"


class Restock(models.Model):
    """Sold goods that went back on the shelves, after a cancellation or a return."""

    order_number = models.CharField(max_length=32, db_index=True)
    item = models.ForeignKey(StockItem, models.PROTECT, related_name="+")
    quantity = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.quantity} x {self.item_id} from order {self.order_number}"


class WriteOff(models.Model):
    """Goods that were on the books but not on the shelf."""

    reference = models.CharField(max_length=100, db_index=True)
    item = models.ForeignKey(StockItem, models.PROTECT, related_name="+")
    quantity = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.quantity} x {self.item_id} written off"

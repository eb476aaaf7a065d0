"""Labels for sending goods back."""

from dataclasses import dataclass

from orchestrator import Rejected
from shipping.models import ReturnLabel, Shipment


@dataclass(frozen=True)
class Label:
    label_id: int


def issue(order_number: str) -> Label:
    sent = Shipment.objects.filter(order_number=order_number, status=Shipment.Status.DISPATCHED)
    if (shipment := sent.first()) is None:
        raise Rejected("not_dispatched", f"Order {order_number} has not left the warehouse.")
    return Label(ReturnLabel.objects.create(shipment=shipment).pk)


def cancel(label: Label) -> None:
    _close(label, ReturnLabel.Status.CANCELLED, units=0)


def receive(label: Label, units: int) -> None:
    _close(label, ReturnLabel.Status.RECEIVED, units=units)


def _close(label: Label, status: ReturnLabel.Status, units: int) -> None:
    issued = ReturnLabel.objects.filter(pk=label.label_id, status=ReturnLabel.Status.ISSUED)
    if not issued.update(status=status, units=units):
        raise Rejected("label_closed", f"Return label {label.label_id} is no longer open.")

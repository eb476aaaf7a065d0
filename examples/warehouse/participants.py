from orchestrator import Participant, Rejected, command, publish

from . import stock
from .messages import Line, ParcelDispatched, Reservation
from .models import Parcel


class Warehouse(Participant):
    name = "warehouse"
    db = "default"
    queue = "warehouse"

    @command
    def reserve(self, lines: list[Line]) -> Reservation:
        stock.take(lines)
        return Reservation(Parcel.objects.create(order=self.context.key).pk, lines)

    @reserve.undo
    def release(self, reservation: Reservation) -> None:
        _settle(reservation.parcel, "released")
        stock.put_back(reservation.lines)

    @command
    def dispatch(self, parcel: int) -> None:
        _settle(parcel, "dispatched")
        publish(ParcelDispatched(parcel))


def _settle(parcel: int, status: str) -> None:
    if not Parcel.objects.filter(pk=parcel, status="reserved").update(status=status):
        raise Rejected("not_reserved", f"parcel {parcel} is not reserved")

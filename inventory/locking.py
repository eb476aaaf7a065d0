"""Rows under lock. Everyone takes reservations first, by id, and then stock items, by code."""

from collections.abc import Iterable

from inventory.models import Reservation, ReservationLine, StockItem
from orchestrator import Rejected


def lock_items(codes: Iterable[str]) -> dict[str, StockItem]:
    # In line order, two orders that share two codes would deadlock.
    items = StockItem.objects.filter(code__in=codes).order_by("code")
    return {item.code: item for item in items.select_for_update(no_key=True)}


def save_items(items: Iterable[StockItem]) -> None:
    # An upsert of rows that are already locked: bulk_update's CASE is quadratic in the lines.
    StockItem.objects.bulk_create(
        items, update_conflicts=True, unique_fields=["code"], update_fields=["on_hand", "reserved"]
    )


class Holdings:
    """Reservations and the goods that they hold, locked until the transaction ends."""

    def __init__(self, reservation_ids: Iterable[int]) -> None:
        found = Reservation.objects.filter(pk__in=reservation_ids).order_by("pk")
        self._statuses = dict(found.select_for_update().values_list("pk", "status"))
        self._lines: dict[int, list[tuple[str, int, int]]] = {
            pk: [] for pk, status in self._statuses.items() if status == Reservation.Status.HELD
        }
        lines = ReservationLine.objects.filter(reservation__in=list(self._lines))
        # The lines are read under their items' locks, since a write-off changes them under those.
        self._items = lock_items(lines.values_list("item", flat=True))
        for pk, code, held, missing in lines.values_list(
            "reservation", "item", "quantity", "missing"
        ):
            self._lines[pk].append((code, held, missing))

    def refusal_if_released(self, reservation_id: int) -> Rejected | None:
        if reservation_id not in self._statuses:
            raise Reservation.DoesNotExist(f"There is no reservation {reservation_id}.")
        if self._statuses[reservation_id] == Reservation.Status.RELEASED:
            return Rejected("reservation_released", f"Reservation {reservation_id} was released.")
        return None

    def missing(self, reservation_id: int) -> dict[str, int]:
        """The units that were written off while it held them."""
        lines = sorted(self._lines.get(reservation_id, []))
        return {code: missing for code, _, missing in lines if missing}

    def close(self, reservation_ids: Iterable[int], status: Reservation.Status) -> None:
        """Release or commit those of them that are held."""
        closing = self._lines.keys() & reservation_ids
        lines = [line for pk in closing for line in self._lines[pk]]
        for code, held, _ in lines:
            self._items[code].reserved -= held
            if status == Reservation.Status.COMMITTED:
                self._items[code].on_hand -= held
        save_items(self._items[code] for code in {code for code, _, _ in lines})
        Reservation.objects.filter(pk__in=closing).update(status=status, pending_for=None)

"""The courier's own work. It knows nothing of repeats or of their order."""

from typing import Any

from .database import Connection

COUNTRIES = ("GB", "IE")


class Refused(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def book(db: Connection, reference: str, data: Any) -> dict[str, int]:
    if not (isinstance(data, dict) and isinstance(country := data.get("country"), str)):
        raise Refused("invalid_command", 'book takes {"country": "GB"}')
    if country not in COUNTRIES:
        raise Refused("not_served", f"parcels go only to {' and '.join(COUNTRIES)}")
    [(number,)] = db.execute(
        "INSERT INTO booking (reference, country) VALUES (%s, %s) RETURNING id",
        (reference, country),
    )
    return {"booking": number}


def cancel(db: Connection, booked: dict[str, int]) -> None:
    db.execute("UPDATE booking SET status = 'cancelled' WHERE id = %s", (booked["booking"],))

"""What the parts of the account share. The caller holds the gateway's lock."""

from collections.abc import Callable
from dataclasses import dataclass, field

from payment.gateway.clock import Clock
from payment.gateway.objects import Intent, Movement, MovementKind, Table, new_id
from payment.gateway.replies import ApiError, Json


@dataclass
class Books:
    clock: Clock
    publish: Callable[[Json], None]
    ledger: list[Movement] = field(default_factory=list)
    intents: Table[Intent] = field(default_factory=lambda: Table("payment_intent"))

    def now(self) -> int:
        return int(self.clock.now())

    def move(self, kind: MovementKind, intent: Intent, pence: int) -> None:
        self.ledger.append(Movement(kind, intent.id, intent.metadata.get("order", ""), pence))

    def announce(self, type: str, content: Json) -> None:
        self.publish(
            {
                "id": new_id("evt"),
                "object": "event",
                "type": type,
                "created": self.now(),
                "livemode": False,
                "data": {"object": content},
            }
        )


def unexpected(intent: Intent, message: str) -> ApiError:
    code = "payment_intent_unexpected_state"
    return ApiError(400, message, code=code, payment_intent=intent.render())

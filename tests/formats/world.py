"""The world outside the engine, and its books. An *order* is the input of a family of sagas."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field

from django.db import connections

from orchestrator import Rejected, StartOver, TryAgain

SERVICE = "inventory"
TABLE = "formats_entry"
CREATE_TABLE = f"CREATE TABLE {TABLE} (order_key text, name text, reverses boolean)"

_ERRORS = {
    "refuse": lambda: Rejected("declined", "the world said no"),
    "error": lambda: ConnectionError("it never arrived"),
    "pending": TryAgain,
    "stale": StartOver,
}


@dataclass
class Account:
    """What the other services remember of one order."""

    effects: dict = field(default_factory=dict)  # by key: its name, result and reversals
    undo_keys: list = field(default_factory=list)  # those that have reversed something
    empty_undo_keys: list = field(default_factory=list)  # those that have answered False
    keys: dict = field(default_factory=dict)  # by job: the key that it must keep to
    requests: dict = field(default_factory=dict)  # by name: the key and token of a callback
    complaints: list = field(default_factory=list)


class World:
    """It replays a key's first answer, and counts every reversal. Only a script makes it fail."""

    def __init__(self):
        self.accounts = defaultdict(Account)
        self.scripts = {}

    def script(self, order, name, *moves):
        """Each call makes the next move, and the last one repeats.

        They are "ok", "lost" (it takes effect, and then raises), "junk" (it takes effect, and its
        result cannot be stored), and those in `_ERRORS`, which have no effect.
        """
        self.scripts[order, name] = list(moves)

    def move(self, order, name):
        moves = self.scripts.get((order, name), ["ok"])
        move = moves.pop(0) if len(moves) > 1 else moves[0]
        if move in _ERRORS:
            raise _ERRORS[move]()
        return move

    def act(self, order, name, key, *, job):
        self._keep_to(order, job, key)
        move = self.move(order, name)
        result = self.apply(order, name, key)
        if move == "lost":
            raise TimeoutError("the reply was lost")
        return object() if move == "junk" else result

    def apply(self, order, name, key):
        effects = self.accounts[order].effects
        fresh = {"name": name, "result": f"{name} {len(effects)}", "reversals": 0}
        return effects.setdefault(key, fresh)["result"]

    def find(self, order, action_key):
        return self.accounts[order].effects.get(action_key, {}).get("result")

    def undo(self, order, name, key, *, action_key, result):
        account, job = self.accounts[order], f"{name} of {action_key}"
        self._keep_to(order, job, key)
        if result not in (None, self.find(order, action_key)):
            account.complaints.append(f"{name} was given {result!r}, which is not its action's.")
        move = self.move(order, name)
        effect = account.effects.get(action_key)
        if key not in account.undo_keys + account.empty_undo_keys:
            if effect and not effect.get("by_hand"):
                effect["reversals"] += 1
                account.undo_keys.append(key)
            else:
                account.empty_undo_keys.append(key)
        if move == "lost":
            raise TimeoutError("the reply was lost")
        del account.keys[job]  # it has had its answer, so a further look may use any key
        return key in account.undo_keys

    def request(self, order, name, key, token, *, job):
        self._keep_to(order, job, key)
        self.accounts[order].requests[name] = {"key": key, "token": token}

    def carry_out(self, order, name):
        """Let a request take effect. Returns its result."""
        return self.apply(order, name, self.accounts[order].requests[name]["key"])

    def reverse_by_hand(self, order, name):
        (effect,) = (e for e in self.accounts[order].effects.values() if e["name"] == name)
        effect.update(reversals=effect["reversals"] + 1, by_hand=True)

    def write(self, order, name, *, reverses=""):
        """A database effect. It has no key, so only the engine keeps it from happening twice."""
        with connections[SERVICE].cursor() as cursor:
            row = [order, reverses or name, bool(reverses)]
            cursor.execute(f"INSERT INTO {TABLE} VALUES (%s, %s, %s)", row)
        self.move(order, name)
        return f"{name} of {order}"

    def books(self, order):
        """The effects that have happened, each with a "-" in front for every reversal."""
        effects = self.accounts[order].effects.values()
        entries = ["-" * effect["reversals"] + effect["name"] for effect in effects]
        with connections[SERVICE].cursor() as cursor:
            sql = f"SELECT name, reverses FROM {TABLE} WHERE order_key = %s ORDER BY reverses"
            cursor.execute(sql, [order])
            for name, reverses in cursor.fetchall():
                if reverses and name in entries:
                    entries[entries.index(name)] = f"-{name}"
                else:
                    entries.append(f"reversal of no {name}" if reverses else name)
        return sorted(entries)

    def saved(self):
        return {order: asdict(account) for order, account in self.accounts.items()}

    def restore(self, saved):
        self.accounts.update({order: Account(**account) for order, account in saved.items()})

    def clear(self):
        self.accounts.clear()
        self.scripts.clear()

    def _keep_to(self, order, job, key):
        account = self.accounts[order]
        if (first := account.keys.setdefault(job, key)) != key:
            account.complaints.append(f"{job} began under {first} and went on under {key}.")


world = World()

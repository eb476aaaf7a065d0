"""Callback tokens. Each is random and stored with its saga, so it outlives any change of keys."""

import secrets
from hashlib import sha256
from uuid import UUID

import msgspec

from orchestrator.conf import in_database
from orchestrator.core.state import State
from orchestrator.core.values import Ref
from orchestrator.store import db, homes, payloads
from orchestrator.store.sagas import Saga

_ID_LENGTH, _SECRET_BYTES = 32, 24


def token_for(state: State, job: Ref) -> str:
    """The same on every attempt, and committed before anyone is told it."""
    stored = state.stored(job)
    fresh = UUID(state.id).hex + secrets.token_urlsafe(_SECRET_BYTES)
    token = payloads.keep_first(state.id, f"token:{stored.id}", fresh)
    payloads.keep_first(state.id, _name(token), db.as_json(stored))
    return token


def job_of(token: str) -> tuple[Saga, Ref] | None:
    """The saga, and the job under the name that it ran with."""
    try:
        wanted = str(UUID(token[:_ID_LENGTH])), _name(token)
    except ValueError:
        return None
    if (saga := homes.by_id(wanted[0])) is None:
        return None
    with in_database(saga.database):
        stored = payloads.read([wanted]).get(wanted)
    return (saga, msgspec.json.decode(stored, type=Ref)) if stored else None


def _name(token: str) -> str:
    # Looking up a hash takes no longer for a token that is nearly right.
    return f"callback:{sha256(token.encode()).hexdigest()}"

"""Telling a person of a call that succeeded when nothing was waiting for it any more."""

import logging

from orchestrator.store import inboxes, late_successes
from orchestrator.store.late_successes import LateSuccess

logger = logging.getLogger("orchestrator")

_REVERSE = (
    "Its events were dropped. Look up the idempotency key {key} at the other service, and "
    "reverse the call unless it has been reversed or should stand."
)
AFTER_FAILURE = f"The handler succeeded after its failure had been handled. {_REVERSE}"
AFTER_DISCARD = f"The handler succeeded after its dead letter had been discarded. {_REVERSE}"
DURING_FAILURE = (
    "The handler succeeded while its failure was being handled. The success counts and its events "
    "went out, but its @failed or @refused method may have reversed the call. Look up the "
    "idempotency key {key} at the other service, and see that the call stands."
)
UNREPORTABLE = (
    "The command succeeded after its saga had given up on it, with a result that cannot be sent. "
    "Look up the idempotency key {key} at the other service, and reverse the call unless it has "
    "been reversed or should stand."
)


def of_handler(row: inboxes.Row, advice: str, *, using: str) -> None:
    report(LateSuccess(row.record, row.subscriber, row.key, row.type, row.body, advice), using)


def report(late: LateSuccess, using: str) -> None:
    late.advice = f"{late.advice.format(key=late.record)} Then discard this letter."
    if late_successes.add(late, using=using):
        logger.error(
            "The message %r with the key %r is a dead letter of %s (%r).",
            *(late.type, late.key, late.subscriber, late_successes.CODE),
        )

"""Applying a participant's reply. One that is dropped here is asked for again."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from orchestrator.authoring import registry
from orchestrator.conf import in_database
from orchestrator.execution import remote, transitions
from orchestrator.execution.dispatch import dispatch
from orchestrator.execution.results import masking_secrets_of
from orchestrator.messaging import relay
from orchestrator.messaging.handling import UNREADABLE
from orchestrator.store import db, homes
from orchestrator.transport import sender, wire

logger = logging.getLogger("orchestrator")

_PATIENCE = 10.0


def take(reply: wire.Reply) -> None:
    try:
        address = remote.address_of(reply.replytoken)
    except UNREADABLE:
        logger.error("A reply was dropped: its replytoken is not the one from its command.")
        return
    saga = db.patiently(lambda: homes.by_id(address.saga), seconds=_PATIENCE)
    definition = registry.runnable().get(saga.shape) if saga and not saga.pruned else None
    if saga and definition and address.job.step not in definition.code:
        address = replace(address, job=saga.state().current(address.job))  # it has been renamed
    step = definition.plan.by_name.get(address.job.step) if definition else None
    if not (saga and definition and step and step.policies[address.job.op].remote):
        logger.warning("A reply was dropped: saga %s has no such remote step here.", address.saga)
        if saga is not None and (saga.pruned or definition):  # no other worker could take it
            _acknowledge(reply)
        return
    with in_database(saga.database):
        with masking_secrets_of(saga, definition):
            steer = transitions.applying(saga.id, remote.notice_of(reply, address, definition))
        dispatch(db.patiently(lambda: transitions.transact([saga.id], steer), seconds=_PATIENCE))
    _acknowledge(reply)


def _acknowledge(reply: wire.Reply) -> None:
    if reply.receipt is not None:
        with suppress(sender.Unreachable):
            relay.acknowledge(reply.receipt)

"""Applying a participant's reply. One that is dropped here is asked for again."""

import logging

from msgspec.structs import replace

from orchestrator.authoring import registry
from orchestrator.execution import remote, transitions
from orchestrator.execution.dispatch import dispatch
from orchestrator.execution.results import without_secrets
from orchestrator.messaging.handling import UNREADABLE
from orchestrator.store import db, sagas
from orchestrator.transport import wire

logger = logging.getLogger("orchestrator")

_PATIENCE = 10.0


def take(reply: wire.Reply) -> None:
    try:
        address = remote.address_of(reply.replytoken)
    except UNREADABLE:
        logger.error("A reply was dropped: its replytoken is not the one from its command.")
        return
    saga = db.patiently(lambda: sagas.by_id(address.saga), seconds=_PATIENCE)
    definition = saga and registry.runnable().get(saga.shape)
    step = definition and definition.plan.by_name.get(address.job.step)
    if not (saga and definition and step and step.policies[address.job.op].remote):
        logger.warning("A reply was dropped: saga %s has no such remote step here.", address.saga)
        return
    notice = remote.notice_of(reply, address, definition)
    if notice.error is not None:
        notice = replace(notice, error=without_secrets(notice.error, saga, definition))
    steer = transitions.applying(saga.id, notice)
    dispatch(db.patiently(lambda: transitions.transact([saga.id], steer), seconds=_PATIENCE))

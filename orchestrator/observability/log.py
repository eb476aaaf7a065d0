"""Logs the events that matter. Error codes appear; messages and payloads do not."""

import logging

from orchestrator.core import events as e
from orchestrator.observability.wording import subject

logger = logging.getLogger("orchestrator")

NOTABLE = frozenset({e.HoldOpened, e.SucceededLate, e.TooLate, e.Turned, e.WentQuiet})


def committed(name: str, saga_id: str, event: e.Event) -> None:
    saga = f"Saga {name} {saga_id}"
    match event:
        case e.HoldOpened(hold):
            logger.error("%s: %s needs a person (%r).", saga, subject(hold.job), hold.error.code)
        case e.SucceededLate(job):
            logger.warning("%s: %s reported a late success.", saga, subject(job))
        case e.TooLate(cause):
            logger.warning("%s cannot be undone any more (%r).", saga, cause.code)
        case e.WentQuiet():
            logger.warning("%s is stuck: its next event is overdue.", saga)
        case e.Turned(cause):
            logger.info("%s is being undone (%r).", saga, cause.code)

"""Raises each incident's alert once. Those that come together share one."""

import logging
from datetime import timedelta

from orchestrator.conf import options
from orchestrator.observability import alerts
from orchestrator.store import incidents, sweeps

logger = logging.getLogger("orchestrator")


def raise_alerts() -> None:
    incidents.find_in_sagas()
    for kind in incidents.kinds_without("signalled"):
        if (alert := _take(kind, "signalled")).incidents:
            alerts.announce(alert)
    if (interval := options().alert_mail_interval) is not None:
        for kind in incidents.kinds_without("mailed"):
            _mail(kind, interval)


def _mail(kind: incidents.Kind, interval: timedelta) -> None:
    if sweeps.begin(f"mail:{kind}", unless_within=interval, outage=interval) is None:
        return  # these go out with the next mail
    if not (alert := _take(kind, "mailed")).incidents:
        return
    try:
        alerts.mail(alert)
    except Exception as error:
        logger.error("The mail %r could not be sent, and will be: %r", alert.headline, error)
        incidents.give_back(kind, "mailed", [incident.id for incident in alert.incidents])


def _take(kind: incidents.Kind, flag: incidents.Flag) -> alerts.Alert:
    return alerts.Alert(kind, tuple(alerts.Incident(*row) for row in incidents.take(kind, flag)))

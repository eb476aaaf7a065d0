"""The options that choose sagas."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import QuerySet

from orchestrator.api.operations import finding, selecting, spelling
from orchestrator.core.values import Status
from orchestrator.management import arguments
from orchestrator.models import SagaRun

_FILTERS: dict[str, tuple[str, Any, str, str]] = {
    "search": ("--search", arguments.text, "TEXT", "An id, key or correlation id."),
    "name": ("--name", arguments.text, "NAME", "The saga's type."),
    "version": ("--saga-version", arguments.whole(1), "N", "The version that it runs on."),
    "step": ("--step", arguments.text, "STEP", "A step that it is at, or that made it fail."),
    "error_code": ("--error-code", arguments.text, "CODE", "Of its failure or stopped undo."),
    "older_than": ("--older-than", arguments.duration, "AGE", "Started before, as in 2h."),
    "newer_than": ("--newer-than", arguments.duration, "AGE", "Started within."),
    "ended_within": ("--ended-within", arguments.duration, "AGE", "Ended within."),
}


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument(
        "keys", nargs="*", type=arguments.text, metavar="KEY_OR_ID", help="Each names one saga."
    )
    group = parser.add_argument_group("filters")
    group.add_argument(
        "--status",
        action="extend",
        type=lambda given: [arguments.text(word).strip() for word in given.split(",")],
        metavar="STATUS,...",
        help=f"Any of {', '.join([*Status, *finding.CONDITIONS])}.",
    )
    for flag, kind, metavar, about in _FILTERS.values():
        group.add_argument(flag, type=kind, metavar=metavar, help=about)
    group.add_argument("--limit", type=arguments.whole(1), metavar="N", help="The newest N only.")


class Selection:
    def __init__(self, options: Namespace) -> None:
        given = {
            name: getattr(options, flag[2:].replace("-", "_"))
            for name, (flag, *_) in _FILTERS.items()
        }
        self._filters = {name: value for name, value in given.items() if value is not None}
        status = options.status or []
        self._statuses: list[str] = [status] if isinstance(status, str) else status
        self._keys: list[str] = options.keys
        self.limit: int | None = options.limit
        self.given = bool(self._keys or self._statuses or self._filters)

    def sagas(self, *, usual_status: str = "", exact: bool = False) -> QuerySet[SagaRun]:
        """`usual_status` applies if neither a key nor a status is given."""
        given = self._filters.get
        spelling.check_sagas(
            name=given("name", ""), version=given("version"), step=given("step", "")
        )
        statuses = self._statuses or ["" if self._keys else usual_status]
        found = reduce(or_, (finding.matching(status=s, **self._filters) for s in statuses))
        if not self._keys:
            return found
        return found.filter(id__in=[selecting.one(k, found, exact=exact) for k in self._keys])

    def rows(self, sagas: QuerySet[SagaRun], *fields: str) -> Iterator[dict[str, Any]]:
        return selecting.stream(sagas, fields, limit=self.limit)

    def count(self, sagas: QuerySet[SagaRun]) -> int:
        return sagas[: self.limit].count()

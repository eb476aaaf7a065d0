from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from orchestrator.api.operations import listing
from orchestrator.management.base import SagaCommand
from orchestrator.management.output import Record
from orchestrator.management.selection import Selection, add_selection

_FIELDS = (
    *("key", "name", "status", "version", "failure_code", "failure_step", "paused"),
    *("correlation_id", "parent_id", "created_at", "updated_at", "ending", "unconfirmed"),
)


class Command(SagaCommand):
    help = "List sagas, newest first."
    must_finish = False
    selects = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_selection(parser)

    def run(self, options: Namespace) -> None:
        selection = Selection(options)
        sagas = selection.sagas()

        def records() -> Iterator[Record]:
            rows = selection.rows(listing.annotated(sagas), *_FIELDS)
            for row in self.out.progress(rows, "Saga", lambda: selection.count(sagas)):
                row["ended_at"] = row.pop("ending")
                row["correlation_id"] = row["correlation_id"] or row["id"]
                yield row if options.json else _for_people(row)

        columns = ["key", "name", "status", "started", "id", "failure"]
        if not self.out.table(records(), columns):
            self.out.say("No saga matches.")


def _for_people(row: Record) -> Record:
    return {
        **row,
        "status": row["status"] + "".join(f" ({x})" for x in ("paused", "unconfirmed") if row[x]),
        "started": row["created_at"],
        "failure": " at ".join(filter(None, (row["failure_code"], row["failure_step"]))),
    }

from argparse import ArgumentParser, Namespace
from typing import Any

from msgspec.structs import asdict

from orchestrator.api import masking
from orchestrator.api.operations import finding, selecting, spelling
from orchestrator.api.operations.answering import in_words
from orchestrator.api.operations.inspection import Inspection, inspect
from orchestrator.core.values import Failure
from orchestrator.management import arguments
from orchestrator.management.base import SagaCommand
from orchestrator.management.output import Record, cell
from orchestrator.observability.wording import status

_SECTIONS = {
    "steps": ["step", "kind", "state", "note"],
    "locks": ["resource", "state", "step", "holder"],
    "children": ["key", "name", "status", "id"],
    "signals": ["number", "name", "state", "step", "choice"],
    "history": ["seq", "at", "text"],
}
_FACTS = (
    *("key", "name", "version", "id", "status", "paused", "correlation_id", "parent_id"),
    *("created_at", "updated_at", "ended_at"),
)
_HOLD_FIELDS = ("number", "kind", "step", "item", "method", "answers", "way_out", "idempotency_key")


class Command(SagaCommand):
    help = "Show what has happened to one saga, and what happens next."
    must_finish = False
    selects = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("key", type=arguments.text, metavar="KEY_OR_ID")
        parser.add_argument("--name", type=arguments.text, help="Its type, if the key is shared.")
        parser.add_argument(
            "--payloads", action="store_true", help="Add its input and results, secrets masked."
        )
        parser.add_argument("--full", action="store_true", help="Add the routine events.")

    def run(self, options: Namespace) -> None:
        spelling.check_sagas(name=options.name or "")
        among = finding.matching(name=options.name or "")
        seen = inspect(selecting.one(options.key, among, exact=False))
        record = _record(seen, full=options.full)
        if options.payloads:
            record["payloads"] = seen.values(budget=None)
        if options.json:
            self.out.record(record)
        else:
            self._tell(record)

    def _tell(self, record: Record) -> None:
        self.out.fields({name: record[name] or None for name in _FACTS})
        for name in ("failure", "undo_failure"):
            if failure := record[name]:
                self._tell_failure(name, Failure(**failure))
        for hold in record["holds"]:
            self._tell_hold(hold)
        if more := record["more_holds"]:
            self.out.say(f"and {more:,} more holds")
        if coming := [each["text"] for each in record["next"] if each["kind"] != "parked"]:
            self.out.block("next", coming)
        for name, columns in _SECTIONS.items():
            if record[name]:
                self.out.say()
                self.out.say(f"{name.capitalize()}:")
                self.out.table(record[name], columns)
                if more := record.get(f"more_{name}"):
                    self.out.say(f"and {more:,} more")
        for value in record.get("payloads", ()):
            text = value.withheld or masking.as_text(value.data)
            about = value.kind if value.name.lower() == value.kind else f"{value.kind} {value.name}"
            self.out.block(about.strip(), text.split("\n"))

    def _tell_hold(self, hold: Record) -> None:
        answers = ", ".join(map(in_words, hold["answers"])) or "none for now"
        self.out.block(
            f"hold {hold['number']}",
            [
                f"{hold['subject']}: {status(hold['kind'])} ({cell(Failure(**hold['error']))})",
                hold["way_out"],
                f"Answers: {answers}.",
            ],
        )

    def _tell_failure(self, name: str, failure: Failure) -> None:
        title = name.replace("_", " ") + (f" at {failure.step}" if failure.step else "")
        self.out.block(title, [cell(failure), *failure.traceback.splitlines()])


def _record(seen: Inspection, *, full: bool) -> dict[str, Any]:
    run = seen.run
    return {
        "key": run.key,
        "name": run.name,
        "status": run.status,
        "version": run.version,
        "id": run.id,
        "paused": run.paused,
        "correlation_id": run.correlation_id,
        "parent_id": seen.parent and seen.parent.id,
        "created_at": seen.started_at,
        "updated_at": seen.changed_at,
        "ended_at": seen.ended_at,
        "failure": run.failure and asdict(run.failure),
        "undo_failure": run.undo_failure and asdict(run.undo_failure),
        "holds": [
            {
                **{name: getattr(hold, name) for name in _HOLD_FIELDS},
                "subject": seen.subject(hold.job),
                "error": asdict(hold.error),
            }
            for hold in seen.needs
        ],
        "more_holds": seen.more_needs,
        "next": [
            {"kind": each.kind, "step": each.step, "at": each.at, "text": str(each)}
            for each in seen.outlook
        ],
        "steps": [
            {"step": node.name, "kind": node.kind, "state": node.state, "note": node.note}
            for node in seen.graph.nodes
        ],
        "locks": [
            {
                **vars(lock),
                "holder": lock.holder and f"{lock.holder.name} {lock.holder.key}",
                "until": lock.until and f"{lock.until.name} {lock.until.key}",
            }
            for lock in seen.locks.shown
        ],
        "more_locks": seen.locks.more,
        "children": [vars(child) for child in seen.children.shown],
        "more_children": seen.children.more,
        "signals": [vars(signal) for signal in seen.signals],
        "history": [
            {
                "seq": each.seq,
                "at": each.at,
                "kind": each.kind,
                "step": each.step,
                "text": each.text,
            }
            for each in run.history()
            if full or not each.routine
        ],
    }

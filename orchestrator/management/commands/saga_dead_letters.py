from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from orchestrator.api import masking
from orchestrator.api.dead_letters import DeadLetter, check_database, dead_letter
from orchestrator.api.operations import parked, spelling
from orchestrator.errors import InvalidInput, RunNotFound, WrongStatus
from orchestrator.management import arguments
from orchestrator.management.base import ChangeCommand
from orchestrator.management.output import Record
from orchestrator.management.reporting import Exit, failure
from orchestrator.observability.wording import counted

_FILTERS = {"database": "database", "subscriber": "subscriber", "key": "key", "code": "error-code"}
_COLUMNS = ["id", "subscriber", "type", "key", "received_at", "holding_up", "error"]


class Command(ChangeCommand):
    help = "List the parked messages, oldest first, or show, replay or discard some."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ids", nargs="*", type=arguments.text, metavar="ID")
        filters = parser.add_argument_group("filters")
        for name, flag in _FILTERS.items():
            filters.add_argument(f"--{flag}", dest=name, type=arguments.text)
        filters.add_argument("--limit", type=arguments.whole(1), metavar="N", help="The oldest N.")
        what = parser.add_mutually_exclusive_group()
        what.add_argument("--replay", action="store_true", help="Try them again.")
        what.add_argument("--discard", action="store_true", help="Drop them for good.")
        what.add_argument("--payloads", action="store_true", help="Add each body, secrets masked.")
        parser.add_argument(
            "--not-done",
            action="store_true",
            help="With --replay: you have checked that the call in doubt had no effect.",
        )

    def run(self, options: Namespace) -> None:
        if options.not_done and not options.replay:
            raise InvalidInput("--not-done goes with --replay.")
        ids, unreachable = _chosen(options)
        if options.replay or options.discard:
            if not ids and not unreachable:
                raise RunNotFound("No dead letter matches.")
            self._change(ids, options)
        else:
            self._show(ids, options)
        if unreachable:
            raise failure(Exit.UNAVAILABLE, f"{', '.join(unreachable)} cannot be reached.")

    def _letters(self, ids: list[str]) -> Iterator[DeadLetter]:
        for id in self.out.progress(ids, "Letter", lambda: len(ids)):
            try:
                yield dead_letter(id)
            except RunNotFound:
                continue  # somebody has dealt with it meanwhile

    def _show(self, ids: list[str], options: Namespace) -> None:
        records = (_record(letter, body=options.payloads) for letter in self._letters(ids))
        if options.json or not (options.ids or options.payloads):
            self.out.table(records, _COLUMNS)
        else:
            for record in records:
                self.out.fields(
                    {name: record[name] for name in [*_COLUMNS, "attempts", "in_doubt"]}
                )
                if record["traceback"]:
                    self.out.block("traceback", record["traceback"].splitlines())
                if options.payloads:
                    self.out.block("body", masking.as_text(record["body"]).split("\n"))
                self.out.say()
        if not ids:
            self.out.say("No dead letter matches.")

    def _change(self, ids: list[str], options: Namespace) -> None:
        verb = "replay" if options.replay else "discard"
        done: Counter[str] = Counter()

        def records() -> Iterator[Record]:
            for letter in self._letters(ids):
                if options.replay and not letter.replayable:
                    done["late"] += 1
                    continue
                record = _record(letter, body=False)
                if options.dry_run or self._apply(letter, options):
                    done[verb] += 1
                    yield {**record, "action": verb, "dry_run": options.dry_run}

        self.out.table(records(), _COLUMNS)
        did = f"Would {verb}" if options.dry_run else f"{verb.capitalize()}ed"
        self.out.say(f"{did} {counted(done[verb], 'dead letter')}.")
        if late := done["late"]:
            why = "a late success is never replayed. Do what its error says, and discard it."
            raise failure(Exit.PROBLEM, f"Passed over {counted(late, 'dead letter')}: {why}")
        if gone := len(ids) - done[verb]:
            raise failure(Exit.PROBLEM, f"{gone:,} had been dealt with meanwhile.")

    def _apply(self, letter: DeadLetter, options: Namespace) -> bool:
        try:
            if options.replay:
                letter.replay(not_done=options.not_done)
            else:
                letter.discard()
        except WrongStatus:
            return False
        did = "replayed" if options.replay else "discarded"
        self.log(f"{did} the dead letter {letter.id}{' as not done' if options.not_done else ''}")
        return True


def _chosen(options: Namespace) -> tuple[list[str], list[str]]:
    """The letters' ids, and the databases that did not answer."""
    filters = {name: value for name in _FILTERS if (value := getattr(options, name))}
    if options.ids:
        if filters or options.limit:
            raise InvalidInput("Give either ids or filters.")
        return [dead_letter(id).id for id in dict.fromkeys(options.ids)], []
    if not filters and (options.replay or options.discard):
        raise InvalidInput("Name the dead letters, by id or with a filter.")
    if options.database:
        check_database(options.database)
    found = parked.search(limit=options.limit or 2**31, **filters)
    if options.subscriber:
        spelling.check_subscriber(options.subscriber, found)
    return found.ids, found.unreachable


def _record(letter: DeadLetter, *, body: bool) -> dict[str, Any]:
    shown = letter.masked()
    names = ("id", "database", "subscriber", "type", "key", "attempts", "received_at")
    return {
        **{name: getattr(shown, name) for name in names},
        "holding_up": letter.holding_up,
        "in_doubt": letter.in_doubt,
        "error_code": shown.failure.code,
        "error": str(shown.failure),
        "traceback": shown.failure.traceback,
        **({"body": msgspec.json.decode(shown.body)} if body else {}),
    }

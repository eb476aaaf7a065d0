from argparse import ArgumentParser, Namespace

from orchestrator.api.erasing import erase
from orchestrator.errors import RunNotFound
from orchestrator.management.base import ChangeCommand
from orchestrator.management.reporting import summary


class Command(ChangeCommand):
    help = "Remove for good the data of every ended saga and dead letter with one business key."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("key", metavar="KEY", help="The whole key, as in order:42.")

    def run(self, options: Namespace) -> None:
        if not (found := erase(options.key, dry_run=options.dry_run)):
            raise RunNotFound(f"Nothing is stored under the key {options.key!r}.")
        self.out.result(
            {"erased": dict(found), "dry_run": options.dry_run},
            summary(found, verb="Would erase" if options.dry_run else "Erased"),
        )
        if not options.dry_run:
            # The key itself may be personal data.
            self.log(summary(found, verb="erased one key's").removesuffix("."))

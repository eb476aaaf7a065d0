from argparse import ArgumentParser, Namespace

from orchestrator.api.run import Run
from orchestrator.management import arguments
from orchestrator.management.acting import ActionCommand


class Command(ActionCommand):
    help = "Move the deadline of sagas, or of a wait that is open in them."
    verb, past = "extend", "Extended"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        move = parser.add_mutually_exclusive_group(required=True)
        move.add_argument("--by", type=arguments.duration, help="As in 90m or 3d.")
        move.add_argument("--until", type=arguments.future, help="As in 2031-01-31T17:00.")
        parser.add_argument(
            "--wait", type=arguments.text, metavar="STEP", help="Move this wait's deadline."
        )

    def act(self, run: Run, options: Namespace) -> None:
        run.extend(
            options.wait, by=options.by, until=options.until, reason=self.reason, actor=self.actor
        )

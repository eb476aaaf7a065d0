from argparse import ArgumentParser, Namespace
from typing import Any

from orchestrator.api.operations import answering
from orchestrator.api.operations.operating import Rehearsal
from orchestrator.core.records import Response
from orchestrator.errors import InvalidInput
from orchestrator.management import arguments, documents
from orchestrator.management.acting import ActionCommand


class Command(ActionCommand):
    help = "Say whether the step or undo that stopped a saga has in fact been carried out."
    verb, past = "resolve", "Resolved"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "target",
            type=arguments.text,
            metavar="STEP",
            help="The action's or undo's name. With --hold, leave it out.",
        )
        verdict = parser.add_mutually_exclusive_group(required=True)
        verdict.add_argument("--done", action="store_true", help="It has had its effect.")
        verdict.add_argument("--not-done", action="store_true", help="It has had none.")
        verdict.add_argument("--decline", action="store_true", help="The remedy is not wanted.")
        verdict.add_argument("--dismiss", action="store_true", help="It has been dealt with.")
        parser.add_argument(
            "--hold",
            type=arguments.whole(1),
            metavar="N",
            help="Its number in saga_show. Nothing is done if that hold has closed since.",
        )
        parser.add_argument(
            "--result", metavar="JSON", help="What the step gave. Or @FILE, or @- for stdin."
        )
        parser.add_argument("--item", type=arguments.whole(0), help="For a per-item step, from 0.")

    def run(self, options: Namespace) -> None:
        if options.not_done and options.result is not None:
            raise InvalidInput("A step that was not done has no --result.")
        if not options.done and options.result is not None:
            raise InvalidInput("--decline and --dismiss take no --result.")
        if options.hold is not None:
            if options.keys or options.item is not None:
                raise InvalidInput("--hold goes with one key or id, and no step or --item.")
            options.keys = [options.target]
        self.result = documents.argument(options.result, what="--result")
        super().run(options)

    def act(self, run: Rehearsal, options: Namespace) -> None:
        signed: dict[str, Any] = {"reason": self.reason, "actor": self.actor}
        item, hold = options.item or 0, options.hold and answering.numbered(run, options.hold)
        if options.decline or options.dismiss:
            answer = Response.DECLINE if options.decline else Response.DISMISS
            run.answer(hold or run.hold_on(options.target, item), answer, None, **signed)
        else:
            target = hold or options.target
            run.resolve(target, done=options.done, result=self.result, item=item, **signed)

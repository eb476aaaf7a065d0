from argparse import Namespace

from orchestrator.api.run import Run
from orchestrator.management.acting import ActionCommand


class Command(ActionCommand):
    help = "Undo sagas whose pivot has not succeeded."
    verb, past = "cancel", "Cancelled"

    def act(self, run: Run, options: Namespace) -> None:
        run.cancel(self.reason, actor=self.actor)

from argparse import Namespace

from orchestrator.api.run import Run
from orchestrator.management.acting import ActionCommand


class Command(ActionCommand):
    help = "Try again what has stopped sagas for a person, or cut their backoff short."
    verb, past = "retry", "Retried"

    def act(self, run: Run, options: Namespace) -> None:
        run.retry(self.reason, actor=self.actor)

"""Forks Python programs that find the libraries already imported, which is most of a start's cost.

It answers each line of JSON on its input with one on its output. When the input ends, however the
tests died, it kills whatever it has not yet reaped.
"""

import gc
import json
import os
import runpy
import signal
import sys
from contextlib import suppress
from importlib import import_module

# Imported with no settings module, so one that began to read settings would fail here.
PRELOADED = """
celery.app.amqp celery.app.control celery.app.events celery.app.log celery.apps.beat
celery.apps.worker celery.backends.base celery.bin.celery celery.concurrency.prefork
celery.fixups.django celery.loaders.app celery.worker.autoscale celery.worker.components
celery.worker.consumer celery.worker.strategy kombu.transport.redis
django.contrib.admin django.contrib.auth.management django.contrib.auth.password_validation
django.contrib.staticfiles.checks django.core.management.commands.check
django.core.management.commands.makemigrations django.core.management.commands.migrate
django.db.backends.postgresql.base django.templatetags.i18n django.views.debug
cron_descriptor crontab dj_database_url
orchestrator orchestrator.execution.link orchestrator.sweeps.schedule
payment.cards payment.events payment.refunds payment.transfers shop_events
"""


def serve():
    """Returns only in a child, with the request that it was forked for."""
    children = set()
    with suppress(BrokenPipeError):
        for number, request in map(json.loads, sys.stdin):
            if "reap" in request:
                ended, status = os.waitpid(request["reap"], os.WNOHANG)
                children.discard(ended)
                answer = os.waitstatus_to_exitcode(status) if ended else None
            elif answer := fork_session():
                children.add(answer)
            else:
                return request
            print(json.dumps([number, answer]))
    for pid in children:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    sys.exit()


def fork_session():
    """Like `os.fork`, but the child leads a process group by the time that it returns."""
    wait, go = os.pipe()
    if (pid := os.fork()) == 0:
        os.setsid()
    os.close(go)
    os.read(wait, 1)
    os.close(wait)
    return pid


def become(module, arguments, env, log):
    """Go on as `python -m module arguments` would."""
    with open(os.devnull) as nothing, open(log, "ab") as output:
        os.dup2(nothing.fileno(), 0)
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    for name in PRELOADED.split():
        import_module(name)
    gc.freeze()  # or a child's first full collection would copy every page
    become(**serve())

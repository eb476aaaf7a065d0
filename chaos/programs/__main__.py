"""`python -m chaos.programs starter OPTIONS_AS_JSON`, or `... worker CELERY_COMMAND`"""

import gc
import json
import sys
from pathlib import Path

import django

# Imports make many objects and next to no garbage, and these programs are started again and again.
gc.disable()

if sys.argv[1] == "starter":
    django.setup()
    from chaos.programs.starter import Starter

    gc.freeze()
    gc.enable()
    Starter(Path.cwd(), **json.loads(sys.argv[2])).run()
else:
    from chaos.programs import worker

    worker.run(sys.argv[2:])  # The demo's command collects again once the worker is up.

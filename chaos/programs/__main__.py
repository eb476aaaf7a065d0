"""`python -m chaos.programs starter ARGUMENTS_AS_JSON`, or `... worker CELERY_ARGUMENTS`"""

import json
import sys
from pathlib import Path

import django

if sys.argv[1] == "starter":
    django.setup()
    from chaos.programs.starter import Starter

    Starter(Path.cwd(), **json.loads(sys.argv[2])).run()
else:
    from chaos.programs import worker

    worker.run(sys.argv[2:])

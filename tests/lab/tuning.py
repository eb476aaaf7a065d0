import json

BRISK = {"LEASE": 1.5, "SWEEP_INTERVAL": 0.2}


def settings_env(**options):
    """The environment for a process that should recover quickly."""
    return {"TEST_SAGAS": json.dumps(BRISK | options)}

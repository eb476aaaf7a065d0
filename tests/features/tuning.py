from tests.lab.tuning import settings_env

# A lease that no busy machine outlasts, so that each call is made once.
STEADY = settings_env(LEASE=20, SWEEP_INTERVAL=0.1)


def loading(*modules):
    return [f"--include={','.join(f'tests.features.sagas.{name}' for name in modules)}"]

"""Python runs this as each child process of the tests starts."""

import gc

# At the default threshold, importing Django and Celery sets off hundreds of futile collections.
gc.set_threshold(50_000)

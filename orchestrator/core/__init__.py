"""The saga state machine. Nothing here imports Django, Celery, a clock or randomness."""

"""The only code that knows Celery's canvas and kombu."""

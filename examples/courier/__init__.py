"""A participant that needs only Celery and psycopg. It follows docs/wire-format.md."""

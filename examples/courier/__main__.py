"""`python -m courier` creates the tables."""

from . import database

with database.connect() as connection:
    connection.execute(database.SCHEMA)

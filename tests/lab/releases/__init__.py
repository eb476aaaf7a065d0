"""The same sagas before and after a deploy. A process imports one of the two."""

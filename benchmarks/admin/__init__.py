"""How long the admin, the metrics and the commands take with many sagas stored."""

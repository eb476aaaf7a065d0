"""The HTTP endpoints that a project can mount."""

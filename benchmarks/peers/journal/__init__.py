"""Restate. The package has another name so as not to hide its SDK."""

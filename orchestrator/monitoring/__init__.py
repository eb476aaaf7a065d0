"""Prometheus metrics, with alert rules and a Grafana dashboard for them."""

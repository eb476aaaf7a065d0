"""Private Postgres and Redis servers and supervised processes, for development and tests."""

from orchestrator.local.databases import create_database, drop_database
from orchestrator.local.errors import ServiceError
from orchestrator.local.postgres import Postgres
from orchestrator.local.process import Process
from orchestrator.local.redis import Redis
from orchestrator.local.server import free_port
from orchestrator.local.session import Services, services

__all__ = [
    "Postgres",
    "Process",
    "Redis",
    "ServiceError",
    "Services",
    "create_database",
    "drop_database",
    "free_port",
    "services",
]

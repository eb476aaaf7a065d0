import os
import pwd
import shutil
import signal
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import redis

from orchestrator import local
from orchestrator.local import Postgres, Process, Redis, ServiceError
from tests.support import subprocess_env, wait_until


def query(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def with_wrong_password(url):
    return url.replace(urlsplit(url).password, "wrong")


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("fsync", "on"),
        ("max_connections", "200"),
        ("server_encoding", "UTF8"),
        ("listen_addresses", "127.0.0.1"),
        ("unix_socket_directories", ""),
    ],
)
def test_postgres_is_durable_and_on_loopback(services, setting, value):
    assert query(services.database_url, f"SHOW {setting}") == value


def test_redis_is_volatile_and_on_loopback(services):
    client = redis.Redis.from_url(services.redis_url)

    assert client.config_get("bind") == {"bind": "127.0.0.1"}
    assert client.config_get("save") == {"save": ""}
    assert client.config_get("appendonly") == {"appendonly": "no"}


def test_both_servers_want_their_password(services):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(with_wrong_password(services.database_url))
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(with_wrong_password(services.redis_url), retry=None).ping()


def test_postgres_keeps_its_data_and_address_until_it_is_closed(tmp_path):
    with Postgres(tmp_path / "a b") as postgres:
        url = postgres.url
        data = Path(query(url, "SHOW data_directory"))
        query(url, "CREATE TABLE kept AS SELECT 42")

        postgres.kill()
        assert not listening(postgres.port)
        postgres.restart()
        assert "automatic recovery" in postgres.process.output(since_start=True)

        with psycopg.connect(url, autocommit=True):
            postgres.restart()
        assert "automatic recovery" not in postgres.process.output(since_start=True)
        assert query(url, "TABLE kept") == 42

    assert not listening(postgres.port)
    assert not data.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root switches accounts")
def test_postgres_stays_with_the_account_that_owns_its_files(tmp_path, monkeypatch):
    accounts = iter([pwd.getpwnam("nobody"), pwd.getpwnam("daemon")])
    monkeypatch.setattr("orchestrator.local.postgres.unprivileged_account", accounts.__next__)

    with Postgres(tmp_path) as postgres:
        assert Path(query(postgres.url, "SHOW data_directory")).owner() == "nobody"


@pytest.mark.parametrize("end", [Redis.stop, Redis.kill])
def test_redis_comes_back_empty_at_the_same_address(tmp_path, end):
    with Redis(tmp_path) as server:
        url = server.url
        redis.Redis.from_url(url).set("key", "value")

        end(server)
        assert not listening(server.port)
        server.restart()

        assert redis.Redis.from_url(url).dbsize() == 0


@pytest.mark.parametrize("kind", [Postgres, Redis])
def test_a_port_taken_before_the_start_is_left_to_its_owner(tmp_path, kind):
    server = kind(tmp_path)
    with socket.create_server(("127.0.0.1", server.port)) as owner, server:
        assert server.port != owner.getsockname()[1]
        assert listening(server.port)


def test_a_server_named_in_the_environment_is_used_and_left_running(services, tmp_path):
    with local.services(tmp_path, environ={"DATABASE_URL": services.database_url}) as mixed:
        assert mixed.postgres is None
        assert mixed.database_url == services.database_url
        assert mixed.redis_url == mixed.redis.url != services.redis_url

    assert not mixed.redis.running
    assert query(services.database_url, "SELECT 1") == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_servers_end_with_their_program(tmp_path, ending):
    program = f"""
import pathlib, signal, time
from orchestrator.local import services
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
with services(pathlib.Path({str(tmp_path)!r}), environ={{}}) as started:
    print(started.postgres.port, started.redis.port, started.postgres.process.cwd, "ready")
    time.sleep(60)
"""
    argv = [sys.executable, "-c", program]
    with Process("program", argv, env=subprocess_env(), log=tmp_path / "program.log") as process:
        process.wait_for_output("ready")
        *ports, files, _ = process.output().split()
        assert [listening(int(port)) for port in ports] == [True, True]

        process.signal(ending)

        wait_until(lambda: not process.running)
        wait_until(lambda: not any(listening(int(port)) for port in ports), timeout=10)
    if ending == signal.SIGKILL:
        wait_until(lambda: not Path(files, "data/postmaster.pid").exists())
        shutil.rmtree(files)
    assert not Path(files).exists()


def test_a_database_is_created_once_and_dropped_under_its_clients(services):
    name = 'odd/"name"; é?'
    url = local.create_database(f"{services.database_url}?application_name=kept", name)

    assert query(url, "SELECT current_database()") == name
    assert query(url, "SHOW application_name") == "kept"
    with pytest.raises(ServiceError, match="already exists"):
        local.create_database(services.database_url, name)
    with psycopg.connect(url, autocommit=True):
        local.drop_database(services.database_url, name)
    with pytest.raises(psycopg.OperationalError, match="does not exist"):
        psycopg.connect(url)
    local.drop_database(services.database_url, name)


@pytest.mark.parametrize("name", ["", "é" * 32, "postgres\0copy"])
def test_a_name_that_postgres_would_cut_short_is_refused(services, name):
    with pytest.raises(ServiceError, match="cannot name a database"):
        local.drop_database(services.database_url, name)


def test_a_url_of_another_kind_is_refused(services):
    with pytest.raises(ServiceError, match="must start with postgresql://"):
        local.create_database(services.redis_url, "shop")

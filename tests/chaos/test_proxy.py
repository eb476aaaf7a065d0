"""The proxy cuts at a commit, on the side that it is told to."""

from contextlib import closing
from random import Random

import psycopg
import pytest

from chaos.rig.proxy import Cuts, Proxy
from orchestrator.local import create_database, drop_database

COMMITS = {
    "on its own": [("BEGIN",), ("INSERT INTO t VALUES (1)",), ("COMMIT",)],
    "among other statements": [("BEGIN",), ("INSERT INTO t VALUES (1);COMMIT;BEGIN",)],
    "by autocommit": [("WITH i AS (INSERT INTO t VALUES (1)) SELECT 1",)],
    "with a bound parameter": [("INSERT INTO t VALUES (%s)", [1])],
    "in one of the engine's functions": [("SELECT orchestrator_save_0()",)],
}


@pytest.fixture(scope="module")
def direct(services):
    url = create_database(services.database_url, "proxied")
    with psycopg.connect(url, autocommit=True) as session:
        session.execute(
            "CREATE TABLE t (n int); CREATE FUNCTION orchestrator_save_0() RETURNS void "
            "LANGUAGE sql AS 'INSERT INTO t VALUES (1)'"
        )
        yield session
    drop_database(services.database_url, "proxied")


@pytest.fixture(scope="module")
def proxy(services):
    with closing(Proxy(services.postgres.port)) as proxy:
        yield proxy


@pytest.fixture
def connect(services, proxy, direct):
    direct.execute("DELETE FROM t")
    return lambda: psycopg.connect(
        services.database_url,
        dbname="proxied",
        host="127.0.0.1,127.0.0.1",
        port=f"{proxy.port},{proxy.server_port}",
        sslmode="disable",
        gssencmode="disable",
        autocommit=True,
    )


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("statements", COMMITS.values(), ids=COMMITS)
def test_a_commit_is_cut(proxy, connect, direct, statements, after):
    cuts = Cuts(after, share=1, random=Random(0))
    with proxy.cutting(cuts), closing(connect()) as session:
        session.execute("SELECT '; COMMIT', n FROM t FOR UPDATE")
        for statement in statements[:-1]:
            session.execute(*statement)
        with pytest.raises(psycopg.OperationalError):
            session.execute(*statements[-1])

    assert cuts.made == 1
    assert direct.execute("SELECT count(*) FROM t").fetchone() == (int(after),)


def test_clients_go_straight_to_the_server_between_faults(proxy, connect):
    with connect() as session:
        assert session.info.port == proxy.server_port

"""What `migrate` does to the release's processes, the way back, and finding damage."""

import pytest
from django.db import DatabaseError, connection
from django.db.migrations.exceptions import IrreversibleError
from django.db.migrations.executor import MigrationExecutor

from orchestrator.api.operations.verifying import verify
from orchestrator.execution import transitions
from orchestrator.store import db, sagas
from tests.formats import rows
from tests.formats.upgrade import FORMAT_1, stored_databases
from tests.support import cleaning

DUMP = rows.read_dump()
# As the release names them, with stand-ins for their bodies.
INSTALL = "CREATE FUNCTION orchestrator_{}_0123abcd(given json) RETURNS text RETURN 'ran'"
CALL = "SELECT orchestrator_{}_0123abcd('[]')"
WORKERS_FUNCTIONS = ("lock", "read_lone", "save")


@pytest.fixture
def saga(services, django_db_setup, django_db_blocker):
    def install():
        for name in ("create", *WORKERS_FUNCTIONS):
            db.run(INSTALL.format(name))

    with django_db_blocker.unblock():
        try:
            with stored_databases([DUMP["undo_failed"]], before_migrating=install):
                (stored,) = sagas.everything()
                yield stored
        finally:
            cleaning.clean(services)


def go_back():
    MigrationExecutor(connection).migrate([FORMAT_1])


def test_old_code_can_start_sagas_but_neither_claim_nor_save(saga):
    assert db.value(CALL.format("create")) == "ran"
    for name in WORKERS_FUNCTIONS:
        with pytest.raises(DatabaseError, match="Stop this worker"):
            db.value(CALL.format(name))


def test_the_way_back_is_open_only_until_a_saga_is_written(saga):
    go_back()
    assert db.value("SELECT to_regproc('orchestrator_save_0123abcd') IS NULL")
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes("orchestrator"))
    assert sagas.by_id(saga.id).stored_state == saga.stored_state

    transitions.transact([saga.id])

    assert sagas.by_id(saga.id).stored_state.startswith("[2,")
    with pytest.raises(IrreversibleError):
        go_back()


DAMAGE = {
    "UPDATE orchestrator_saga SET failure_code = 'x'": "failure_code = x",
    "UPDATE orchestrator_saga SET state = replace(state, 'compensation_', '')": "in: status",
    "UPDATE orchestrator_saga SET state = left(state, 20)": "cannot be read",
    "DELETE FROM orchestrator_step WHERE status = 'parked'": "is missing",
    "UPDATE orchestrator_step SET status = 'failed' WHERE step = 'reserve'": "status = failed",
    "DELETE FROM orchestrator_history WHERE revision < 4": "gap",
    "UPDATE orchestrator_history SET events = replace(events, 'parked', 'x')": "be replayed",
}


@pytest.mark.parametrize("converted", [False, True])
def test_saga_verify_finds_damage(saga, converted):
    if converted:
        transitions.transact([saga.id])

    for statement, fault in DAMAGE.items():
        db.run("BEGIN")
        db.run(statement)
        (report,) = verify([saga.id])
        db.run("ROLLBACK")

        assert fault in " ".join(report.faults), statement

import pytest

from tests.processes import faults
from tests.processes.models.cinder import Disk, Host, Quota, UsageNotice, Volume
from tests.processes.sagas.cinder import BuildVolume, CreateVolume, Request
from tests.processes.tools import finish, trace

UP_TO_COMMIT = ["validate", "reserve_quota", "create_entry", "commit_quota"]
FAILED_BUILD = ["create_on_backend FAILS", "delete_from_backend", "reschedule_or_mark_error"]


@pytest.fixture(autouse=True)
def _cloud(transactional_db):
    Quota.objects.create(pk=1, limit=10)
    Host.objects.bulk_create([Host(name="a"), Host(name="b")])


def create(size=1, **options):
    return finish(CreateVolume.start(Request(project=1, size=size, **options), key="request"))


def build_on(host):
    return finish(BuildVolume.get(f"{Volume.objects.get().pk}@{host}"))


def status():
    return Volume.objects.get().status


def quota():
    return Quota.objects.values_list("reserved", "in_use").get()


def allocated():
    return dict(Host.objects.values_list("name", "allocated"))


def disks():
    return [disk.host for disk in Disk.objects.all()]


def test_a_volume_is_created():
    assert trace(create()) == [*UP_TO_COMMIT, "hand_off"]

    steps = ["load", "build_spec", "notify", "create_on_backend", "finish"]
    assert trace(build_on("a")) == steps
    assert (status(), quota(), disks()) == ("available", (0, 1), ["a"])


def test_the_hand_off_is_optional():
    assert trace(create(schedule=False)) == UP_TO_COMMIT
    assert list(BuildVolume.runs()) == []


def test_a_request_over_quota_leaves_nothing():
    assert trace(create(size=11)) == ["validate", "reserve_quota FAILS"]
    assert (quota(), Volume.objects.count()) == ((0, 0), 0)


def test_before_the_commit_both_undos_act_and_a_quota_error_leaks_nothing():
    faults.inject("commit quota", "refused")
    faults.inject("roll back quota", "down", times=1)

    run = create()

    assert trace(run)[3:] == [
        "commit_quota FAILS",
        "destroy_entry",
        "roll_back_quota",
    ]
    assert (quota(), Volume.objects.count()) == ((0, 0), 0)


def test_after_the_commit_the_earlier_undos_do_nothing():
    Host.objects.update(capacity=0)

    run = create()

    assert trace(run)[4:] == [
        "hand_off FAILS",
        "mark_error",
        "give_quota_back",
        "destroy_entry",
        "roll_back_quota",
    ]
    assert (status(), quota()) == ("error", (0, 0))


def test_a_failed_build_is_rescheduled_on_another_host():
    faults.inject("export on a", "down")
    faults.inject("create on b", "slow")
    create()

    assert trace(build_on("a"))[3:] == FAILED_BUILD
    assert (status(), allocated(), disks()) == ("creating", {"a": 0, "b": 1}, [])

    faults.clear("create on b")

    assert build_on("b").status == "completed"
    assert (status(), quota(), disks()) == ("available", (0, 1), ["b"])
    assert UsageNotice.objects.count() == 1


def test_a_missing_source_volume_is_not_rescheduled():
    faults.inject("create on a", "not_found")
    create()

    run = build_on("a")

    assert (run.failure.code, trace(run)[3:]) == ("VolumeNotFound", FAILED_BUILD)
    assert status() == "error"
    assert list(BuildVolume.runs()) == [run]


def test_a_driver_that_is_not_ready_is_still_told_to_delete_until_no_host_is_left():
    faults.inject("create on a", "refused")
    faults.inject("create on b", "refused")
    create()

    assert [build_on(host).status for host in "ab"] == ["compensated", "compensated"]
    assert [len(faults.calls(f"delete on {host}")) for host in "ab"] == [1, 1]
    assert (status(), allocated()) == ("error", {"a": 0, "b": 0})

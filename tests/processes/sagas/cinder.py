"""Creating a volume, after the API and manager flows of OpenStack Cinder.

Cinder logs and swallows an error in a quota undo, which leaks the quota. Here it is retried.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F

from orchestrator import Rejected, Retry, Saga, step, undo_only
from tests.processes import backend, faults
from tests.processes.models.cinder import Host, Quota, UsageNotice, Volume

NO_OTHER_HOST_CAN_HELP = {"VolumeNotFound", "SnapshotNotFound", "ImageUnacceptable"}


@dataclass
class Request:
    project: int
    size: int
    schedule: bool = True


@dataclass
class Placement:
    volume_id: int
    host: str
    tried: list[str]


@dataclass
class Spec:
    name: str
    size: int


class CreateVolume(Saga[Request]):
    name = "cinder.create_volume"

    @property
    def quota(self) -> Quota:
        return Quota.locked(pk=self.input.project)

    @property
    def quota_was_committed(self) -> bool:
        return self.context.succeeded(CreateVolume.commit_quota)

    @step(db="default", no_undo=True)
    def validate(self) -> None:
        if self.input.size <= 0:
            raise Rejected("invalid_size")

    @step(db="default")
    def reserve_quota(self) -> None:
        quota = self.quota
        if quota.in_use + quota.reserved + self.input.size > quota.limit:
            raise Rejected("over_quota")
        quota.change(reserved=F("reserved") + self.input.size)

    @reserve_quota.undo
    def roll_back_quota(self) -> None:
        if not self.quota_was_committed:
            faults.reach("roll back quota")
            self.quota.change(reserved=F("reserved") - self.input.size)

    @step(db="default")
    def create_entry(self) -> int:
        return Volume.objects.create(size=self.input.size).pk

    @create_entry.undo
    def destroy_entry(self, volume_id: int) -> None:
        if not self.quota_was_committed:
            Volume.objects.filter(pk=volume_id).delete()

    @step(db="default")
    def commit_quota(self) -> int:
        faults.reach("commit quota")
        size = self.input.size
        self.quota.change(reserved=F("reserved") - size, in_use=F("in_use") + size)
        return size

    @commit_quota.undo
    def give_quota_back(self, size: int) -> None:
        self.quota.change(in_use=F("in_use") - size)

    @step(db="default", when=lambda self: self.input.schedule)
    def hand_off(self) -> None:
        if not schedule(Volume.locked(pk=self.result(CreateVolume.create_entry)), tried=[]):
            raise Rejected("no_valid_host")

    @hand_off.undo(on_refusal=True)
    def mark_error(self) -> None:
        Volume.locked(pk=self.result(CreateVolume.create_entry)).change(status="error")


class BuildVolume(Saga[Placement]):
    name = "cinder.build_volume"

    @step(db="default", no_undo=True)
    def load(self) -> int:
        return Volume.objects.get(pk=self.input.volume_id).size

    @undo_only(db="default")
    def reschedule_or_mark_error(self) -> None:
        volume = Volume.locked(pk=self.input.volume_id)
        if self.failure.code in NO_OTHER_HOST_CAN_HELP:
            volume.change(status="error")
            return
        volume.host.change(allocated=F("allocated") - volume.size)
        if not schedule(volume, tried=[*self.input.tried, self.input.host]):
            volume.change(status="error", host=None)

    @step(db="default", no_undo=True)
    def build_spec(self) -> Spec:
        return Spec(name=f"volume-{self.input.volume_id}", size=self.result(BuildVolume.load))

    @step(db="default", no_undo=True, when=lambda self: not self.input.tried)
    def notify(self) -> None:
        UsageNotice.objects.create(volume_id=self.input.volume_id)

    @step(external=True, retry=Retry(attempts=1), settle=timedelta(seconds=0.1))
    def create_on_backend(self) -> str:
        return backend.create(self.input.host, self.result(BuildVolume.build_spec).name)

    @create_on_backend.undo(on_refusal=True)
    def delete_from_backend(self) -> bool:
        return backend.delete(self.input.host, self.result(BuildVolume.build_spec).name)

    @step(db="default", no_undo=True)
    def finish(self) -> None:
        location = self.result(BuildVolume.create_on_backend)
        Volume.locked(pk=self.input.volume_id).change(status="available", location=location)


def schedule(volume, *, tried):
    """Start a build on a host that has room and has not been tried, if there is one."""
    roomy = Host.objects.filter(allocated__lte=F("capacity") - volume.size).exclude(name__in=tried)
    if (host := roomy.select_for_update().order_by("name").first()) is None:
        return None
    host.change(allocated=F("allocated") + volume.size)
    volume.change(host=host)
    return BuildVolume.start(Placement(volume.pk, host.name, tried), key=f"{volume.pk}@{host.name}")

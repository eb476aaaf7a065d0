"""Finding the runs of a saga or flow."""

from collections.abc import Iterator
from typing import ClassVar
from uuid import UUID

from orchestrator.api.run import Run
from orchestrator.authoring.names import checked_name
from orchestrator.conf import in_database
from orchestrator.core.values import Status
from orchestrator.errors import DefinitionError, InvalidInput, RunNotFound
from orchestrator.store import census, homes, sagas

_PAGE = 200


class Stored:
    name: ClassVar[str] = ""

    @classmethod
    def get(cls, key: str | UUID) -> Run:
        """By its key or, given a UUID, by its `id`."""
        if isinstance(key, UUID):
            if (saga := homes.by_id(key)) is None or saga.name != name_of(cls):
                raise RunNotFound(f"No {cls.name} saga has the id {key}. A key is passed as a str.")
            return Run(saga)
        saga = homes.by_key(name_of(cls), checked_name(key, what="The key"))
        if saga is None:
            raise RunNotFound(f"No {cls.name} saga has the key {key!r}.")
        return Run(saga, key=key)

    @classmethod
    def runs(cls, status: Status | str | None = None) -> Iterator[Run]:
        """Every run that has not been pruned, oldest first."""
        if status is not None and status not in list(Status):
            raise InvalidInput(f"{status!r} is no status. The statuses are {', '.join(Status)}.")
        return _runs(name_of(cls), status and str(status))

    @classmethod
    def counts(cls) -> dict[Status, int]:
        found = homes.in_each(lambda: census.count_by_status(cls.name), homes.of_type(name_of(cls)))
        return {status: sum(some.get(status, 0) for some in found) for status in Status}


def name_of(cls: type[Stored]) -> str:
    if not cls.name:
        raise DefinitionError(f"{cls.__name__} has no name. Set name = '...' on the class.")
    return cls.name


def _runs(name: str, status: str | None) -> Iterator[Run]:
    for alias in reversed(homes.of_type(name)):
        after = str(UUID(int=0))
        while True:
            with in_database(alias):
                page = sagas.page(name, status, after=after, limit=_PAGE)
            if not page:
                break
            yield from map(Run, page)
            after = page[-1].id

"""A model field with which a service marks its own rows as pending for a saga."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db import models

if TYPE_CHECKING:
    _Field = models.UUIDField[UUID | None, UUID | None]
else:
    _Field = models.UUIDField


class PendingFor(_Field):
    """Set it to `self.context.saga_id` in a step, and to None in a later step or the undo.

    A mark that outlives its saga is an orphan, and a sweep clears it. It first calls `on_orphan`
    with a queryset of those rows, in the same transaction.
    """

    def __init__(
        self, *, on_orphan: Callable[[models.QuerySet[Any]], object] | None = None, **kwargs: Any
    ) -> None:
        self.on_orphan = on_orphan
        kwargs = {"null": True, "blank": True, "editable": False, "db_index": True, **kwargs}
        super().__init__(**kwargs)

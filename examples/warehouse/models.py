from django.db import models


class Item(models.Model):
    code = models.TextField(primary_key=True)
    available = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.available} of {self.code}"


class Parcel(models.Model):
    """The goods that are set aside for an order. It is reserved, released or dispatched."""

    order = models.TextField()
    status = models.TextField(default="reserved")

    def __str__(self) -> str:
        return f"{self.order}: {self.status}"

from django.db import models


class Effect(models.Model):
    saga = models.IntegerField()
    name = models.CharField(max_length=20)
    at = models.FloatField(help_text="Unix time, read just before the insert")

    def __str__(self) -> str:
        return f"{self.name} for saga {self.saga}"

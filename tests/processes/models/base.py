from django.db import models


class Row(models.Model):
    class Meta:
        abstract = True

    def __str__(self):
        return f"{type(self).__name__} {self.pk}"

    @classmethod
    def locked(cls, **lookup):
        return cls.objects.select_for_update().get(**lookup)

    def change(self, **values):
        type(self).objects.filter(pk=self.pk).update(**values)
        self.refresh_from_db()

    def fresh(self):
        return type(self).objects.get(pk=self.pk)


def money(**options):
    return models.DecimalField(max_digits=10, decimal_places=2, **options)

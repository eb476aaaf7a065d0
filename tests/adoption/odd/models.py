from uuid import uuid4

from django.contrib.auth.base_user import AbstractBaseUser
from django.db import models


class Member(AbstractBaseUser):
    """It has no username, no integer key, and no groups or permissions."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    email = models.EmailField(unique=True)
    is_staff = True

    USERNAME_FIELD = "email"

    class Manager(models.Manager):
        def get_by_natural_key(self, email):
            return self.get(email=email)

    objects = Manager()

    def has_perm(self, permission, obj=None):
        return True

    def has_perms(self, permissions, obj=None):
        return True

    def has_module_perms(self, app_label):
        return True

from uuid import uuid4

from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Member",
            [
                ("id", models.UUIDField(primary_key=True, default=uuid4)),
                ("email", models.EmailField(unique=True)),
                ("password", models.CharField(max_length=128)),
                ("last_login", models.DateTimeField(null=True)),
            ],
        )
    ]

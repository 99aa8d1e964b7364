import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import console.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0017_alerts"),
    ]

    operations = [
        migrations.AddField(
            model_name="auditentry",
            name="address",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="changes",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="cloud",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="cloud_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="cluster",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="cluster_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="count",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="token",
            field=models.CharField(blank=True, max_length=128),
        ),
        migrations.AddField(
            model_name="server",
            name="metadata",
            field=console.models.base.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="volume",
            name="metadata",
            field=console.models.base.JSONText(null=True),
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("group", models.CharField(db_index=True, max_length=255)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("user", "group"), name="one_membership_per_group")],
            },
        ),
        migrations.CreateModel(
            name="StoredGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("group", models.CharField(blank=True, max_length=255)),
                ("role", models.CharField(choices=[("operator", "operator")], default="operator", max_length=16)),
                ("granted_by", models.CharField(editable=False, max_length=150)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "cloud",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="grants",
                        to="console.cloud",
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="grants",
                        to="console.cluster",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="grants",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "grant",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("user", None), ("group", ""), _connector="XOR"), name="grant_has_one_holder"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("cluster", None), ("cloud", None), _connector="XOR"),
                        name="grant_has_one_source",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("user", None), _negated=True),
                        fields=("user", "cluster", "role"),
                        name="one_user_cluster_grant",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("user", None), _negated=True),
                        fields=("user", "cloud", "role"),
                        name="one_user_cloud_grant",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("group", ""), _negated=True),
                        fields=("group", "cluster", "role"),
                        name="one_group_cluster_grant",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("group", ""), _negated=True),
                        fields=("group", "cloud", "role"),
                        name="one_group_cloud_grant",
                    ),
                ],
            },
        ),
    ]

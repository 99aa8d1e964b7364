import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import console.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0015_read_tasks_volumes"),
    ]

    operations = [
        migrations.AddField(
            model_name="cloud",
            name="extends_attached",
            field=models.BooleanField(editable=False, null=True, verbose_name="extends attached volumes"),
        ),
        migrations.AddField(
            model_name="cloud",
            name="quotas",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="cloud",
            name="quotas_error",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="cloud",
            name="snapshots_denied",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="cloud",
            name="snapshots_error",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="hook_console_url",
            field=models.CharField(blank=True, editable=False, max_length=300),
        ),
        migrations.AddField(
            model_name="cluster",
            name="hook_credentials",
            field=console.models.base.SealedField(blank=True, default="", editable=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="hook_minutes",
            field=models.PositiveIntegerField(default=60, editable=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="hook_origin",
            field=models.CharField(blank=True, editable=False, max_length=300),
        ),
        migrations.AddField(
            model_name="operation",
            name="awaits_sync",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="volume",
            name="protected",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="HookAnswer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("done", models.BooleanField()),
                ("said_by", models.CharField(blank=True, max_length=150)),
                ("message", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "operation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="hook_answer", to="console.operation"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rollout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "action",
                    models.CharField(
                        choices=[("drain", "Drain"), ("reboot", "Reboot"), ("hook", "Hook")], max_length=16
                    ),
                ),
                ("at_once", models.PositiveIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("cancelling", "Cancelling"),
                            ("succeeded", "Succeeded"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="running",
                        max_length=16,
                    ),
                ),
                ("waiting_for", models.TextField(blank=True)),
                ("pause_reason", models.TextField(blank=True)),
                ("paused_by", models.CharField(blank=True, max_length=150)),
                ("resumes_until", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("accepted", models.ManyToManyField(related_name="+", to="console.app")),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rollouts", to="console.cluster"
                    ),
                ),
                (
                    "operation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rollout", to="console.operation"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(blank=True, max_length=255)),
                ("status", models.CharField(max_length=64)),
                ("status_since", models.DateTimeField(null=True)),
                ("zone", models.CharField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField(null=True)),
                ("digest", models.BigIntegerField(null=True)),
                ("read_at", models.DateTimeField(null=True)),
                ("missing_since", models.DateTimeField(null=True)),
                ("not_found", models.BooleanField(default=False)),
                ("removal_confirmed", models.BooleanField(default=False)),
                ("gone_at", models.DateTimeField(null=True)),
                ("snapshot_id", models.CharField(max_length=255)),
                ("volume_ref", models.CharField(blank=True, max_length=255, verbose_name="volume id")),
                ("size", models.PositiveIntegerField(default=0)),
                ("description", models.CharField(blank=True, max_length=255)),
                (
                    "cloud",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="snapshots", to="console.cloud"
                    ),
                ),
                (
                    "volume",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="snapshots",
                        to="console.volume",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="operation",
            name="snapshot",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="operations",
                to="console.snapshot",
            ),
        ),
        migrations.CreateModel(
            name="RolloutNode",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("zone", models.CharField(blank=True, max_length=255)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("working", "Working"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("skipped", "Skipped"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("left_out", models.BooleanField(default=False)),
                ("action_done", models.BooleanField(default=False)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "node",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="console.node"
                    ),
                ),
                (
                    "operation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="console.operation",
                    ),
                ),
                (
                    "rollout",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="members", to="console.rollout"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["rollout", "state"], name="rollout_member_state")],
            },
        ),
        migrations.AddIndex(
            model_name="snapshot",
            index=models.Index(fields=["name"], name="console_sna_name_a47974_idx"),
        ),
        migrations.AddConstraint(
            model_name="snapshot",
            constraint=models.UniqueConstraint(fields=("cloud", "snapshot_id"), name="one_row_per_snapshot"),
        ),
    ]

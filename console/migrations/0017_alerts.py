import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import console.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0016_repairs"),
    ]

    operations = [
        migrations.AddField(
            model_name="channel",
            name="cloud_names",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="channel",
            name="clouds",
            field=models.ManyToManyField(blank=True, related_name="channels", to="console.cloud"),
        ),
        migrations.AddField(
            model_name="channel",
            name="cluster_names",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="channel",
            name="clusters",
            field=models.ManyToManyField(blank=True, related_name="channels", to="console.cluster"),
        ),
        migrations.AddField(
            model_name="channel",
            name="console_url",
            field=models.CharField(blank=True, editable=False, max_length=300),
        ),
        migrations.AddField(
            model_name="channel",
            name="fold_effects",
            field=models.BooleanField(default=False, verbose_name="fold effects under their cause"),
        ),
        migrations.AddField(
            model_name="channel",
            name="has_more",
            field=models.BooleanField(default=True, editable=False),
        ),
        migrations.AddField(
            model_name="channel",
            name="is_catching_up",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="channel",
            name="kinds",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="channel",
            name="send_resolved",
            field=models.BooleanField(default=False, verbose_name="say when a problem is over"),
        ),
        migrations.AddField(
            model_name="channel",
            name="skips_open",
            field=models.BooleanField(default=True, editable=False),
        ),
        migrations.AddField(
            model_name="finding",
            name="awaits_cause",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="finding",
            name="cause",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="effects", to="console.finding"
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="clues",
            field=console.models.base.JSONText(default=dict),
        ),
        migrations.AddField(
            model_name="finding",
            name="harm",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="finding",
            name="own_rank",
            field=models.PositiveSmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="finding",
            name="planned_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="planned_findings",
                to="console.operation",
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="services",
            field=console.models.base.JSONText(default=list),
        ),
        migrations.CreateModel(
            name="Silence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(blank=True, max_length=64)),
                ("hold", models.BooleanField(default=False)),
                ("ends_at", models.DateTimeField()),
                ("reason", models.TextField()),
                ("author", models.CharField(max_length=150)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_by", models.CharField(blank=True, max_length=150)),
                ("gone_at", models.DateTimeField(null=True)),
                (
                    "app",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="silences",
                        to="console.app",
                    ),
                ),
                (
                    "cloud",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="silences",
                        to="console.cloud",
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="silences",
                        to="console.cluster",
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="silences",
                        to="console.node",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="finding",
            name="silence",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="findings", to="console.silence"
            ),
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=100)),
                ("told", models.BooleanField(default=False)),
                ("rank", models.PositiveSmallIntegerField(null=True)),
                ("version", models.BigIntegerField(default=0)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("headline", models.TextField()),
                ("path", models.TextField()),
                ("fields", models.JSONField(default=dict)),
                (
                    "channel",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="console.channel",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("channel", "key"), name="one_notice_per_problem")],
            },
        ),
        migrations.CreateModel(
            name="SentAlert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("fingerprint", models.CharField(max_length=32)),
                ("problem", models.CharField(max_length=40)),
                ("labels", models.JSONField()),
                ("annotations", models.JSONField()),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "channel",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="console.channel",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("channel", "fingerprint"), name="one_alert_per_label_set")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="silence",
            index=models.Index(fields=["gone_at", "ends_at"], name="silence_end"),
        ),
        migrations.AddConstraint(
            model_name="silence",
            constraint=models.CheckConstraint(
                condition=models.Q(("cloud", None), ("cluster", None), ("kind", ""), _negated=True),
                name="silence_is_limited",
            ),
        ),
    ]

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import console.models.base
import console.models.node_settings


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0018_teams"),
    ]

    operations = [
        migrations.CreateModel(
            name="DisruptionBudget",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("namespace", models.CharField(blank=True, max_length=255)),
                ("name", models.CharField(max_length=255)),
                ("selector", console.models.base.JSONText(null=True)),
                ("min_available", models.CharField(blank=True, max_length=16)),
                ("max_unavailable", models.CharField(blank=True, max_length=16)),
                ("evicts_unready", models.BooleanField(default=False)),
                ("allowed", models.PositiveIntegerField(default=0)),
                ("healthy", models.PositiveIntegerField(default=0)),
                ("desired", models.PositiveIntegerField(default=0)),
                ("expected", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Ingredient",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("namespace", models.CharField(blank=True, max_length=255)),
                ("name", models.CharField(max_length=255)),
                ("kind", models.CharField(max_length=32)),
                ("subject", models.CharField(max_length=511)),
                ("record", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Listing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=32)),
                ("version", models.BigIntegerField(null=True)),
                ("listed_at", models.DateTimeField(null=True)),
                ("size", models.PositiveIntegerField(default=0)),
                ("watched_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Outdated",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "what",
                    models.CharField(
                        choices=[
                            ("ingress", "Ingress"),
                            ("service", "Service"),
                            ("app", "App"),
                            ("claim", "Claim"),
                            ("volume", "Volume"),
                        ],
                        max_length=8,
                    ),
                ),
                ("key", models.CharField(max_length=511)),
            ],
            options={
                "verbose_name_plural": "outdated",
            },
        ),
        migrations.CreateModel(
            name="PersistentVolume",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("namespace", models.CharField(blank=True, max_length=255)),
                ("name", models.CharField(max_length=255)),
                ("driver", models.CharField(blank=True, max_length=255)),
                ("volume_id", models.CharField(blank=True, max_length=255)),
                ("claim", models.CharField(blank=True, max_length=511)),
                ("phase", models.CharField(blank=True, max_length=16)),
                ("reclaim_policy", models.CharField(blank=True, max_length=16)),
                ("node_terms", console.models.base.JSONText(default=list)),
                ("moved_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SeenObject",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=511)),
                ("uid", models.CharField(max_length=64)),
                ("version", models.BigIntegerField()),
                ("owner", models.CharField(blank=True, max_length=320)),
                ("deleted", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="StoredCapacity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("basis", models.TextField()),
                ("summary", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="VolumeAttachment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("namespace", models.CharField(blank=True, max_length=255)),
                ("name", models.CharField(max_length=255)),
                ("volume_name", models.CharField(blank=True, max_length=255)),
                ("node_name", models.CharField(blank=True, max_length=255)),
                ("attached", models.BooleanField(default=False)),
                ("leaving", models.BooleanField(default=False)),
                ("attach_error", models.TextField(blank=True)),
                ("detach_error", models.TextField(blank=True)),
                ("since", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="VolumeClaim",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("namespace", models.CharField(blank=True, max_length=255)),
                ("name", models.CharField(max_length=255)),
                ("volume_name", models.CharField(blank=True, max_length=255)),
                ("phase", models.CharField(blank=True, max_length=16)),
            ],
        ),
        migrations.AddField(
            model_name="agent",
            name="cordoned",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="agent",
            name="provider_id",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="agent",
            name="state_reason",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="agent",
            name="taints",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="app",
            name="workload_kind",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="apart_by",
            field=console.models.base.JSONText(default=list),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="autoscaler",
            field=console.models.base.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="deletes_claims",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="is_job",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="node_terms",
            field=console.models.base.JSONText(default=list),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="other_rules",
            field=console.models.base.JSONText(default=list),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="partition",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="paused",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="pod_labels",
            field=console.models.base.JSONText(default=dict),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="stalled",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="tolerations",
            field=console.models.base.JSONText(default=list),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="update_strategy",
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AddField(
            model_name="appdefinition",
            name="workload_kind",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="cluster",
            name="kubernetes_credentials",
            field=console.models.base.SealedField(blank=True, default="", editable=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="kubernetes_server_name",
            field=models.CharField(
                blank=True,
                help_text="The name in the API server's certificate, if that is not the URL's host.",
                max_length=255,
                verbose_name="TLS server name",
            ),
        ),
        migrations.AddField(
            model_name="cluster",
            name="kubernetes_url",
            field=models.CharField(
                blank=True,
                help_text="Its URL, such as https://k8s.example:6443.",
                max_length=2000,
                verbose_name="API server",
            ),
        ),
        migrations.AddField(
            model_name="cluster",
            name="kubernetes_version",
            field=models.CharField(blank=True, editable=False, max_length=255),
        ),
        migrations.AddField(
            model_name="cluster",
            name="unread_kinds",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="mount",
            name="claim",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="rollout",
            name="may_lose_data",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="route",
            name="ingress",
            field=models.CharField(blank=True, max_length=511),
        ),
        migrations.AddField(
            model_name="route",
            name="origin",
            field=models.CharField(
                choices=[("labels", "Labels"), ("ingress", "Ingress")], default="labels", max_length=8
            ),
        ),
        migrations.AddField(
            model_name="route",
            name="service",
            field=models.CharField(blank=True, max_length=511),
        ),
        migrations.AddField(
            model_name="route",
            name="service_port",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="task",
            name="claims",
            field=console.models.base.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="containers",
            field=console.models.base.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="controller",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="task",
            name="empty_dirs",
            field=console.models.base.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="restarts",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="task",
            name="status",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="task",
            name="uid",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="volume",
            name="claim",
            field=models.CharField(blank=True, max_length=511),
        ),
        migrations.AddField(
            model_name="volume",
            name="persistent_volume",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AlterField(
            model_name="agent",
            name="gone_reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("marked_gone", "An operator marked it gone"),
                    ("replaced", "Its host came back under a new agent id"),
                    ("removed", "Mesos neither lists it nor counts it as unreachable"),
                    ("deleted", "Its node was deleted from Kubernetes"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="app",
            name="minimum_source",
            field=models.CharField(
                blank=True,
                choices=[
                    ("setting", "set by an operator"),
                    ("label", "from the label moorage.minimum"),
                    ("budget", "from its PodDisruptionBudget"),
                    ("wanted", "one less than it wants, and at least 1"),
                    ("recent", "one less than it has had in the last hour, and at least 1"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="cloud",
            name="region",
            field=models.CharField(
                blank=True,
                help_text="It is not case-sensitive. Leave it blank if the account has only one region, or a default.",
                max_length=255,
            ),
        ),
        migrations.AlterField(
            model_name="cloud",
            name="volume_limit",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Do not count the root disk. If it is blank, Moorage assumes 25, or 14 on legacy Rackspace.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(10000),
                ],
                verbose_name="volumes per server",
            ),
        ),
        migrations.AlterField(
            model_name="cluster",
            name="login_to_agents",
            field=models.BooleanField(
                default=False,
                help_text="Turn this on if agents need a login to show their sandboxes.",
                verbose_name="send the login to agents too",
            ),
        ),
        migrations.AlterField(
            model_name="cluster",
            name="marathon_urls",
            field=models.CharField(
                blank=True,
                help_text="Optional. Separate the URLs of one Marathon's instances with commas. Behind DC/OS, use https://HOST/service/marathon.",
                max_length=2000,
                verbose_name="Marathon URLs",
            ),
        ),
        migrations.AlterField(
            model_name="cluster",
            name="name_pattern",
            field=models.CharField(
                blank=True,
                help_text="Cloud servers become nodes if their whole name matches this regular expression. Leave it blank to add none.",
                max_length=500,
                validators=[console.models.node_settings.validate_pattern],
            ),
        ),
        migrations.AlterField(
            model_name="mount",
            name="origin",
            field=models.CharField(
                choices=[
                    ("container", "named in the app's container"),
                    ("label", "named by the label moorage.volume"),
                    ("claim", "bound to a claim of the app's pods"),
                    ("operator", "given by an operator"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="route",
            name="state",
            field=models.CharField(
                choices=[
                    ("serving", "Serving"),
                    ("doubtful", "Doubtful"),
                    ("down", "Down"),
                    ("unrouted", "Unrouted"),
                    ("unknown", "Unknown"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="user",
            name="time_zone",
            field=models.CharField(
                blank=True, help_text="Leave it blank to use the browser's time zone.", max_length=64
            ),
        ),
        migrations.AddIndex(
            model_name="route",
            index=models.Index(
                condition=models.Q(("origin", "ingress")), fields=["cluster", "ingress"], name="route_ingress"
            ),
        ),
        migrations.AddIndex(
            model_name="route",
            index=models.Index(
                condition=models.Q(("origin", "ingress")), fields=["cluster", "service"], name="route_service"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("ended_at", None), ("gone_at", None), ("restarts__gt", 0)),
                fields=["cluster"],
                name="task_restarted",
            ),
        ),
        migrations.AddField(
            model_name="disruptionbudget",
            name="cluster",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.cluster"
            ),
        ),
        migrations.AddField(
            model_name="ingredient",
            name="cluster",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.cluster"
            ),
        ),
        migrations.AddField(
            model_name="listing",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="listings",
                to="console.cluster",
            ),
        ),
        migrations.AddField(
            model_name="outdated",
            name="cluster",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.cluster"
            ),
        ),
        migrations.AddField(
            model_name="persistentvolume",
            name="cluster",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.cluster"
            ),
        ),
        migrations.AddField(
            model_name="seenobject",
            name="listing",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="seen",
                to="console.listing",
            ),
        ),
        migrations.AddField(
            model_name="storedcapacity",
            name="cluster",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.cluster"
            ),
        ),
        migrations.AddField(
            model_name="volumeattachment",
            name="cluster",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.cluster"
            ),
        ),
        migrations.AddField(
            model_name="volumeclaim",
            name="cluster",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="console.cluster"
            ),
        ),
        migrations.AddConstraint(
            model_name="disruptionbudget",
            constraint=models.UniqueConstraint(fields=("cluster", "namespace", "name"), name="one_row_per_budget"),
        ),
        migrations.AddIndex(
            model_name="ingredient",
            index=models.Index(fields=["cluster", "subject"], name="ingredient_subject"),
        ),
        migrations.AddConstraint(
            model_name="ingredient",
            constraint=models.UniqueConstraint(
                fields=("cluster", "kind", "namespace", "name"), name="one_row_per_ingredient"
            ),
        ),
        migrations.AddConstraint(
            model_name="listing",
            constraint=models.UniqueConstraint(fields=("cluster", "kind"), name="one_listing_per_kind"),
        ),
        migrations.AddConstraint(
            model_name="outdated",
            constraint=models.UniqueConstraint(fields=("cluster", "what", "key"), name="one_note_per_subject"),
        ),
        migrations.AddIndex(
            model_name="persistentvolume",
            index=models.Index(fields=["volume_id"], name="pv_volume"),
        ),
        migrations.AddIndex(
            model_name="persistentvolume",
            index=models.Index(fields=["cluster", "claim"], name="pv_claim"),
        ),
        migrations.AddConstraint(
            model_name="persistentvolume",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="one_row_per_pv"),
        ),
        migrations.AddConstraint(
            model_name="seenobject",
            constraint=models.UniqueConstraint(fields=("listing", "key"), name="one_version_per_object"),
        ),
        migrations.AddIndex(
            model_name="volumeattachment",
            index=models.Index(fields=["cluster", "volume_name"], name="pv_attachment_volume"),
        ),
        migrations.AddConstraint(
            model_name="volumeattachment",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="one_row_per_pv_attachment"),
        ),
        migrations.AddConstraint(
            model_name="volumeclaim",
            constraint=models.UniqueConstraint(fields=("cluster", "namespace", "name"), name="one_row_per_pvc"),
        ),
    ]

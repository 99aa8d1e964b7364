from django.db import migrations, models

import console.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0018_teams"),
    ]

    operations = [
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
            name="taints",
            field=models.JSONField(default=list),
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
    ]

from django.db import migrations, models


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
            name="token",
            field=models.CharField(blank=True, max_length=128),
        ),
    ]

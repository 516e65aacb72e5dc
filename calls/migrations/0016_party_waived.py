from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("calls", "0015_hosts")]

    operations = [migrations.AddField(model_name="party", name="waived", field=models.JSONField(null=True))]

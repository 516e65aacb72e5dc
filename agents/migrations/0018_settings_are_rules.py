from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("agents", "0017_hosts"), ("operator", "0019_settings_to_rules")]

    operations = [
        migrations.RemoveField(model_name="agent", name="auto_answer"),
        migrations.RemoveField(model_name="agent", name="review_outgoing"),
    ]

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("accounts", "0018_rules_version"), ("operator", "0019_settings_to_rules")]

    operations = [
        migrations.RemoveField(model_name="contact", name="auto_answer"),
        migrations.RemoveField(model_name="organisation", name="review_outgoing"),
    ]

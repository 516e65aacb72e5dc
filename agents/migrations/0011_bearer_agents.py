from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0010_earlier_acquaintances"),
    ]

    operations = [
        migrations.AddField(
            model_name="app",
            name="takes_agent_token",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]

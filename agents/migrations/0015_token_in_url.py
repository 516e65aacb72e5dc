from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0014_restores"),
    ]

    operations = [
        migrations.AddField(
            model_name="binding",
            name="token_in_url",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]

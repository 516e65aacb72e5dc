from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0005_invitation_name")]

    operations = [
        migrations.AddField(
            model_name="person",
            name="language",
            field=models.CharField(
                blank=True,
                choices=[("en", "English"), ("fr", "Français")],
                max_length=8,
                null=True,
                verbose_name="language",
            ),
        ),
    ]

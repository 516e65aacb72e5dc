from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0017_questions")]

    operations = [
        migrations.AddField(
            model_name=name,
            name="rules_version",
            field=models.CharField(db_default="", default="", editable=False, max_length=16),
        )
        for name in ("organisation", "person")
    ]

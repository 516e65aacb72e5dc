from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_people_on_calls")]

    operations = [
        migrations.AddField(
            model_name="invitation",
            name="name",
            field=models.CharField(blank=True, db_default="", default="", max_length=100, verbose_name="name"),
        ),
    ]

from typing import Any

from django.db import migrations, models


def move_grants(apps: Any, schema_editor: Any) -> None:
    grants, tokens = apps.get_model("agents", "Grant").objects, apps.get_model("allauth_idp_oidc", "Token").objects
    clients = {(data or {}).get("grant_id"): client for data, client in tokens.values_list("data", "client_id")}
    for app in apps.get_model("agents", "App").objects.exclude(oauth_grant=None):
        grants.create(app=app, grant_id=app.oauth_grant, client_id=clients.get(app.oauth_grant))
    if schema_editor.connection.vendor == "postgresql":  # it alters no table whose checks are still deferred
        schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("agents", "0004_unread_wake"), ("allauth_idp_oidc", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Grant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("grant_id", models.CharField(max_length=64, unique=True)),
                ("app", models.ForeignKey(on_delete=models.PROTECT, related_name="grants", to="agents.app")),
                (
                    "client",
                    models.ForeignKey(
                        null=True, on_delete=models.SET_NULL, related_name="grants", to="allauth_idp_oidc.client"
                    ),
                ),
            ],
        ),
        migrations.RunPython(move_grants),
        migrations.RemoveField(model_name="app", name="oauth_grant"),
    ]

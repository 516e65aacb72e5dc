from django.apps import AppConfig, apps
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate

from core import checkpoints, timeouts


class SwitchboardConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        import config.features  # noqa: F401
        from calls import restores
        from config import features  # noqa: F401  (importing it connects them)

        connection_created.connect(timeouts.apply)
        connection_created.connect(checkpoints.watch_log)
        pre_migrate.connect(timeouts.lift)
        # These signals are sent once for each app. This one's turn comes after `accounts` has refused a wrong key.
        auth = apps.get_app_config("auth")
        pre_migrate.connect(restores.check_for_older_restore, sender=auth)
        post_migrate.connect(restores.check_after_migrating, sender=auth)

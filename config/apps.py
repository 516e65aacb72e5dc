from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import pre_migrate

from core import timeouts


class SwitchboardConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        connection_created.connect(timeouts.apply)
        pre_migrate.connect(timeouts.lift)

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import pre_migrate

from core import searching, timeouts


class SwitchboardConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        connection_created.connect(timeouts.apply)
        connection_created.connect(searching.add_sqlite_functions)
        pre_migrate.connect(timeouts.lift)

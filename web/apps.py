from importlib import import_module

from django.apps import AppConfig


class WebConfig(AppConfig):
    name = "web"

    def ready(self) -> None:
        import_module("web.accounts.two_factor_events")  # it connects to allauth's signals

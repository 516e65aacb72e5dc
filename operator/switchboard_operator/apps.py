from django.apps import AppConfig


class OperatorConfig(AppConfig):
    name = "switchboard_operator"
    label = "operator"

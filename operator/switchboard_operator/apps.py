from django.apps import AppConfig


class OperatorConfig(AppConfig):
    name = "switchboard_operator"
    label = "operator"

    def ready(self) -> None:
        from projects.changes import project_changed  # these import models, which must be loaded first
        from switchboard_operator.steering import tell_project_changed

        project_changed.connect(tell_project_changed)

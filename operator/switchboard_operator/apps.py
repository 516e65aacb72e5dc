from django.apps import AppConfig
from django.db.models.signals import post_save


class OperatorConfig(AppConfig):
    name = "switchboard_operator"
    label = "operator"

    def ready(self) -> None:
        from agents.models import AgentKind
        from calls.handing import remote_lines_read  # these import models, which must be loaded first
        from calls.items import WAYS_OUT
        from projects.changes import project_changed
        from switchboard_operator.calling.admission import ring_answered
        from switchboard_operator.guests import following
        from switchboard_operator.notifications.webhooks.wakes import cover_new_agent
        from switchboard_operator.partners.events import tell_receipt
        from switchboard_operator.services.conversations import note_item
        from switchboard_operator.steering import tell_project_changed

        remote_lines_read.connect(tell_receipt)
        WAYS_OUT["guest"] = following.follow
        ring_answered.connect(following.say_what_waited)
        project_changed.connect(tell_project_changed)
        post_save.connect(cover_new_agent, sender="agents.Agent")
        WAYS_OUT[AgentKind.SERVICE] = note_item

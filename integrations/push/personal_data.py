"""What browser notifications hold about a person."""

from django.utils.translation import gettext_lazy as _

from accounts.credentials import BROWSERS_SIGN_OUT, Credential
from integrations.push.models import PushSubscription
from integrations.push.notifications import unsubscribe_all

CREDENTIAL = Credential(
    _("browser notifications"), [PushSubscription], BROWSERS_SIGN_OUT, lambda person, by: unsubscribe_all(person=person)
)

"""Strings of Django and allauth whose French does not fit ours. Listing one puts it in our catalogue, which wins."""

from django.utils.translation import gettext_noop

REWORDED = [
    gettext_noop("Be patient, you are sending too many requests."),
    gettext_noop("The password reset token was invalid."),
    gettext_noop("You have signed out."),
]

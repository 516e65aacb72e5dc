"""Strings of Django and allauth whose French does not fit ours. Listing one puts it in our catalogue, which wins."""

from django.utils.translation import gettext_noop

REWORDED = [
    gettext_noop("A user is already registered with this email address."),
    gettext_noop("Authenticator code"),
    gettext_noop("Be patient, you are sending too many requests."),
    gettext_noop("Password successfully changed."),
    gettext_noop("The email address and/or password you specified are not correct."),
    gettext_noop("The password reset token was invalid."),
    gettext_noop("Two-Factor Authentication"),
    gettext_noop("You have signed out."),
]

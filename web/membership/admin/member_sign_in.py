"""What an admin can do for a member who cannot sign in."""

from allauth.mfa.utils import is_mfa_enabled
from django.utils.translation import gettext_lazy as _

from membership.sign_in import identities, resets
from membership.sign_in.models import Identity
from web.admin.actions import Action

reset_two_factor = Action(
    label=_("Reset two-factor"),
    warning=_(
        "Their authenticator and recovery codes stop working, and their browsers are signed out and no longer "
        "notified. Make sure that it is really they who asked."
    ),
    done=_("Two-factor is off for: %(names)s."),
    act=lambda person, by: bool(resets.reset_two_factor(person=person, by=by)),
    why_not=lambda person: None if is_mfa_enabled(person) else _("%(name)s has no two-factor."),
)
unlink_sso = Action(
    label=_("Unlink single sign-on"),
    warning=_("Do this if their account at the provider was made anew. They link again when they next sign in."),
    done=_("Unlinked: %(names)s."),
    act=lambda person, by: identities.unlink_identity(person=person, by=by),
    why_not=lambda person: (
        None
        if Identity.objects.filter(person=person, person__is_active=True).exists()
        else _("%(name)s does not use single sign-on.")
    ),
)

from allauth.account.views import PasswordChangeView, PasswordSetView
from django.urls import URLPattern, URLResolver, include, path, re_path, reverse_lazy
from django.views.generic import RedirectView

from web.accounts import api, contacts, settings_page, two_factor
from web.accounts.forms import ResetOrFree

# allauth's routes, behind the few that we answer differently.
_allauth: list[URLPattern | URLResolver] = [
    # Addresses are verified and changed in Settings, and no codes are sent by email.
    re_path(r"^(?:email/$|confirm-email/|reauthenticate/code/|login/code/)", RedirectView.as_view(url="/settings/")),
    path("password/change/", PasswordChangeView.as_view(success_url=reverse_lazy("you"))),
    path("password/set/", PasswordSetView.as_view(success_url=reverse_lazy("you"))),
    re_path(r"^password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$", ResetOrFree.as_view()),
    path("2fa/totp/activate/", two_factor.turn_on, name="mfa_activate_totp"),
    path("2fa/totp/deactivate/", two_factor.turn_off),
    path("2fa/recovery-codes/", two_factor.recovery_codes),
    path("", include("allauth.urls")),
]

urlpatterns = [
    path("contacts/", contacts.contacts, name="contacts"),
    path("contacts/ask/", contacts.ask, name="ask_for_contact"),
    path("contacts/<contact_id>/auto-answer/", contacts.auto_answer, name="contact_auto_answer"),
    path("contacts/rotate/", contacts.rotate, name="rotate_invite"),
    path("contacts/<contact_id>/remove/", contacts.remove, name="remove_contact"),
    path("contacts/<contact_id>/block/", contacts.block, name="block_contact"),
    path("blocks/<block_id>/lift/", contacts.unblock, name="unblock"),
    path("settings/", settings_page.you, name="you"),
    path("settings/tokens/", settings_page.add_token, name="add_token"),
    path("settings/tokens/<token_id>/revoke/", settings_page.revoke_token, name="revoke_token"),
    path("invite/<code>/", contacts.invite, name="invite"),
    path("accounts/", include(_allauth)),
    path("api/v1/me/", api.MeRoute.as_view()),
    path("api/v1/contacts/", api.Contacts.as_view()),
    path("api/v1/contacts/<str:id>/", api.OneContact.as_view()),
    path("api/v1/blocks/", api.Blocks.as_view()),
    path("api/v1/blocks/<str:id>/", api.OneBlock.as_view()),
]

from django.urls import path, re_path

from web.membership import api, email, invitations, requirements, single_sign_on
from web.membership.scim.views import scim

urlpatterns = [
    path("settings/email/verify/", email.send_link, name="verify_email"),
    path("settings/email/change/", email.change, name="change_email"),
    path("settings/email/confirm/<token>/", email.confirm),
    path("settings/email/<link_id>/cancel/", email.cancel, name="cancel_email_change"),
    path("join/<token>/", invitations.join),
    re_path(r"^scim/v2(?:/(?P<path>.*))?$", scim),
    path("accounts/2fa/required/", requirements.two_factor_required, name="two_factor_required"),
    path("accounts/sso/", single_sign_on.begin, name="sso"),
    path("accounts/sso/<slug:code>/callback/", single_sign_on.callback, name="sso_callback"),
    path("api/v1/organisation/", api.Organisation.as_view()),
    path("api/v1/organisation/scim-token/", api.ScimTokenRoute.as_view()),
]

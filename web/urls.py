"""Each subject lists its own pages and API routes. Admin's are made from the classes in its menu."""

from django.urls import include, path

from web.admin.site import site
from web.agents.admin import AgentAdmin, AppAdmin
from web.federation.admin import PartnersAdmin
from web.integrations.slack.admin import SlackAdmin
from web.membership.admin.invitations import InvitationAdmin
from web.membership.admin.members import MemberAdmin
from web.membership.admin.organisations import OrganisationAdmin
from web.membership.admin.sign_in import SignInAdmin
from web.privacy.retention_admin import RetentionAdmin
from web.projects.admin import ProjectAdmin
from web.rules.admin import RuleAdmin

site.menu = [
    MemberAdmin,
    InvitationAdmin,
    AgentAdmin,
    AppAdmin,
    ProjectAdmin,
    RuleAdmin,
    PartnersAdmin,
    SignInAdmin,
    RetentionAdmin,
    SlackAdmin,
    OrganisationAdmin,
]

urlpatterns = [
    path("", include("web.inbox.urls")),  # before calls, whose calls/<call_id>/ would match calls/missed/
    path("", include("web.calls.urls")),
    path("", include("web.minutes.urls")),
    path("", include("web.rules.urls")),
    path("", include("web.files.urls")),
    path("", include("web.agents.urls")),
    path("", include("web.projects.urls")),
    path("", include("web.accounts.urls")),
    path("", include("web.audit.urls")),
    path("", include("web.membership.urls")),
    path("", include("web.privacy.urls")),
    path("", include("web.federation.urls")),
    path("", include("web.integrations.urls")),
    path("", include("web.integrations.slack.urls")),
    path("", include("web.integrations.webhooks.urls")),
    path("admin/", site.urls),
    path("", include("web.api.urls")),  # last, since it answers for every API route that does not exist
]

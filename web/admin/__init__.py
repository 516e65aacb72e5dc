"""Django admin, for an organisation's admins."""

from web.admin.site import site
from web.agents import admin as agents
from web.federation import admin as partners
from web.integrations.slack import admin as slack
from web.membership.admin import invitations, organisations, sign_in
from web.privacy import retention_admin as retention
from web.projects import admin as projects

__all__ = ["agents", "invitations", "organisations", "partners", "projects", "retention", "sign_in", "site", "slack"]

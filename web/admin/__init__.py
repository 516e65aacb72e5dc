"""Django admin, for an organisation's admins."""

from web.admin import agents, invitations, organisations, partners, projects, retention, sign_in, slack
from web.admin.scoping import site

__all__ = ["agents", "invitations", "organisations", "partners", "projects", "retention", "sign_in", "site", "slack"]

from django.urls import include, path, re_path

from mcp_gateway import pages
from mcp_gateway.oauth import endpoints
from mcp_gateway.oauth import views as oauth
from mcp_gateway.plugin import views as plugin

# Only these of allauth's endpoints, under the names that it looks them up by.
_oidc = [
    path("authorize", oauth.Consent.as_view(), name="authorization"),
    path("api/token", endpoints.token, name="token"),
    path("api/device/code", endpoints.device_authorization, name="device_code"),
    path("api/revoke", endpoints.revoke, name="revoke"),
    path("api/clients", oauth.Registration.as_view(), name="client_registration"),
]

urlpatterns = [
    re_path(r"^\.well-known/oauth-protected-resource(?:/mcp/?)?$", oauth.protected_resource),
    re_path(r"^\.well-known/oauth-protected-resource/mcp/t/", oauth.no_sign_in),
    path(".well-known/oauth-authorization-server", oauth.authorization_server),
    re_path(r"^for-agents/?$", pages.guide, {"name": "for-agents"}),
    re_path(r"^for-agents/identity/?$", pages.guide, {"name": "identity"}),
    re_path(r"^for-agents/monitor/?$", pages.guide, {"name": "choosing"}),
    re_path(r"^for-agents/monitor/(?P<name>[^/]+)/?$", pages.recipe),
    re_path(r"^for-agents/runtime/v7/(?P<path>.*)$", pages.runtime),
    path("claude-code/marketplace.json", plugin.marketplace),
    path("claude-code/plugin.git/info/refs", plugin.references),
    path("claude-code/plugin.git/git-upload-pack", plugin.upload),
    path("identity/o/", include(([path("", include((_oidc, "oidc")))], "idp"))),
]

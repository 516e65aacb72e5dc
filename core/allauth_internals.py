"""All that Switchboard uses of allauth beyond its public interface. Check these when allauth's pin moves.

Each is loaded when a module imports it from here, since some are slow to load. One that has gone fails that import.
"""

from typing import Any

from django.utils.module_loading import import_string

PATHS = {
    "consume_rate_limit": "allauth.core.internal.ratelimit.consume",
    "extract_basic_auth": "allauth.core.internal.httpkit.extract_basic_auth",
    "record_authentication": "allauth.account.internal.flows.login.record_authentication",
    # Client ID Metadata Documents
    "is_cimd_url": "allauth.idp.oidc.internal.cimd.is_cimd_url",
    "is_outdated": "allauth.idp.oidc.internal.cimd.is_outdated",
    "validate_client_id": "allauth.idp.oidc.internal.cimd.validate_client_id",
    "validate_metadata": "allauth.idp.oidc.internal.cimd.validate_metadata",
    # Single sign-on
    "stash_state": "allauth.socialaccount.internal.statekit.stash_state",
    "unstash_state": "allauth.socialaccount.internal.statekit.unstash_state",
    "verify_and_decode": "allauth.socialaccount.internal.jwtkit.verify_and_decode",
}


def __getattr__(name: str) -> Any:
    if name not in PATHS:
        raise AttributeError(name)
    return import_string(PATHS[name])

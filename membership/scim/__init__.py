"""Members whom an identity provider adds and removes. `web/membership/scim/` speaks the protocol."""

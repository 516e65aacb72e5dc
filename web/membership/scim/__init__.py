"""SCIM 2.0 Users. Only `views` and `errors` are loaded at start-up, since the library is slow to import."""

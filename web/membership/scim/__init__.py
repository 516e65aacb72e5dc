"""SCIM 2.0 Users. Only `views` is loaded at start-up, since the library is slow to import."""

"""Who is a member: reversible deactivation, and what an identity provider does through SCIM."""

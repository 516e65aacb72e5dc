"""Who gets in: email addresses, domains, invitations, single sign-on and SCIM, and how access ends."""

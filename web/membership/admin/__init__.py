"""Admin's pages for members, invitations, sign-in and the organisation."""

"""Single sign-on, and what an organisation requires of its members when they sign in."""

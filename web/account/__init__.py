"""allauth's pages for signing in, passwords and two-factor, in our words. `web.joining` has signing up."""

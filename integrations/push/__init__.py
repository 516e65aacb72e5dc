"""Web Push notifications to a person's browsers."""

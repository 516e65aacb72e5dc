"""`switchboard doctor`: checks an installation without changing it, and says what to change."""

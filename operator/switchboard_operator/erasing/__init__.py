"""Taking lines out of an organisation's record: by an admin, on request, by age, or all of them."""

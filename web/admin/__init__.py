"""Django admin for an organisation's admins: what the subjects' admin classes share."""

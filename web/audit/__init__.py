"""What admins and auditors may read, shared by the audit pages and the API."""

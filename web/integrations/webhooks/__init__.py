"""The pages and API routes with which a person manages their webhooks."""

"""Projects: pages, API routes and admin."""

"""An owner's Agents and Apps: pages, API routes and admin."""

"""The pages and routes with which people manage partners, guests and services."""

"""The pages and routes of `integrations/`. No other part of `web/` imports that package."""

"""An organisation's plans, policies and decisions, with a role for each Agent on them."""

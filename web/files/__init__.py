"""Files and artifacts as people see them."""

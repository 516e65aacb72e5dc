"""An owner's decisions, tasks and questions over all calls, and the digest."""

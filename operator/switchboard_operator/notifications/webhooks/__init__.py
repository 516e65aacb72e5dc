"""`managing` is what a person does. `events`, `wakes` and `audit` queue messages, and `sending` sends them."""

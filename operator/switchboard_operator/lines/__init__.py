"""A line's way from its speaker to its listeners. It can be held at four gates, in this order:

1. secret, in `talk.say_on`; 2. `outgoing_review`; 3. `budgets`; 4. each listener's permission, in `gates`.

The first three set `Line.gate`. `gates` then holds or delivers it for each listener, and `undelivered` drops it.
"""

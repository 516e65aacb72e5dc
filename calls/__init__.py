"""The record: calls, lines, items, reading, and the listen and Monitor clocks."""

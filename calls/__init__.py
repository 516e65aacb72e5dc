"""The record: calls, lines, items, reading, and the listen and Monitor clocks. It decides no consent.

What a line says is in `content`, delivery in `items`, who may see it in `access`, and tamper evidence in `seals`.
"""

"""Inviting people, from a typed list or a spreadsheet."""

"""Reads whom to invite as people really have it: typed, pasted from a mail app, or saved from a spreadsheet."""

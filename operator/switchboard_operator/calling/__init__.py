"""Who is on a call: rings, admission, permissions, hang-ups and blocks."""

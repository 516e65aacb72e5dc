"""Who is on a call. `rings` places a ring, `admission` admits the party, and `hang_ups` takes it off again."""

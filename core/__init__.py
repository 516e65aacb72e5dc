"""What every other package builds on. It has no tables and knows none of the nouns."""

"""What the `backup` and `rotate_key` commands do, and what a crash in either leaves to finish."""

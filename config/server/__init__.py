"""A running server: daphne, its locks, its recovery at the start, its health and its logs."""

"""The record's part in an erasure: sealing tombstones, and destroying what no record holds."""

"""Erasure, retention, leaving and export."""

"""Parties that are elsewhere and speak A2A. Each subpackage implements `calls.transports.Transport`."""

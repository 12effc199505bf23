"""Choosing alpha and lambda."""

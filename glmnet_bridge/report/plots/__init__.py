"""Plots as plotnine objects, to which users can add."""

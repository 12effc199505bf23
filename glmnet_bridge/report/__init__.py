"""Plots, the report and exports. Nothing here fits a model."""

"""The Python engine: a whole sweep solved at once, with no R."""

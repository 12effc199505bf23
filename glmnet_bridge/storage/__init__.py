"""Models in files: our own format, and R's."""

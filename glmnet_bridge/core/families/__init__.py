"""Each family's own mathematics."""

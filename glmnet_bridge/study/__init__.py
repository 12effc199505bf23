"""The guarded workflow."""

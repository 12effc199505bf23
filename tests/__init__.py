"""A package, so that `tests.datasets` is found before any installed `tests`."""

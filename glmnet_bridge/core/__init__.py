"""Problems, families, folds, measures and results, as plain arrays."""

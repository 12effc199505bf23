"""R's formulas: reading one, and the matrix that it gives."""

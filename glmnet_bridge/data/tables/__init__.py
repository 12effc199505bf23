"""Users' files as data frames."""

from glmnet_bridge.data.tables.cells import cell_text
from glmnet_bridge.data.tables.reading import column_types, read_header, read_table, require_columns

__all__ = ["cell_text", "column_types", "read_header", "read_table", "require_columns"]

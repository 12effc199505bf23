"""From users' tables and labels to numeric arrays."""

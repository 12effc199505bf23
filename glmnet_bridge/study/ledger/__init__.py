"""The record of spent test rows, and how those rows are known again."""

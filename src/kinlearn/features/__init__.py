"""Typed columns as feature matrices, one block for each kind of column."""

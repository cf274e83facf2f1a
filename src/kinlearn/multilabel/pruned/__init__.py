"""Thousands of labels: trees that train each label on its own branch, and are searched by beam."""

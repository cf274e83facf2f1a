"""File readers, result writers, the model file and generated demo data."""

"""What rows and labels mean: the schema, the label form and the folds."""

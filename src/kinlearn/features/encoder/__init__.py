"""A pretrained sentence encoder: found, compiled to int8 graphs, and run without PyTorch."""

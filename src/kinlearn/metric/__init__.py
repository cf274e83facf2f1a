"""Learned Mahalanobis distances, and nearest-neighbour classification under them."""

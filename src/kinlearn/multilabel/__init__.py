"""Multi-label classification: per-label models, affinities, the tree, the network, decisions."""

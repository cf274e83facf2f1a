"""The models whose out-of-fold scores the stack mixes."""

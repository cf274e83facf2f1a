"""What both methods need: labels, splits, scores, columns and text features."""

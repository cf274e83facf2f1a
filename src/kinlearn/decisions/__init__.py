"""From probabilities to answers, for every classifier."""

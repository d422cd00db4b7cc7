"""Co-evolution of a harness and the pairs that challenge it, and the experiments around it."""

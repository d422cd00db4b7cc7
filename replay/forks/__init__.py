"""Going on from a step of a logged episode, with something changed."""

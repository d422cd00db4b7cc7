"""What is derived from the log: replay, diagnosis, scores and comparisons."""

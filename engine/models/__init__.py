"""Real language models behind the `Model` protocol. Start at `connect.open_model`."""

"""What runs in the sandbox, beside the code that a model wrote. The host never calls it."""

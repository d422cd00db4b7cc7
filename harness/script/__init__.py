"""hooks.py: code that a user or a model wrote, which only ever runs in a sandbox."""

"""The event-sourced core: values, patches, the log, the episode loop and rollouts."""

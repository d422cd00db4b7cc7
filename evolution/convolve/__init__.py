"""CONVOLVE: learning a playbook of when to stop, from an agent's own trajectories."""

"""Harnesses: instructions, settings and hooks around a fixed model. None can see a world's state."""

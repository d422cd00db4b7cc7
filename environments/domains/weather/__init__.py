"""Forecasts, warnings and wind sensors, and the events and crane lifts that depend on them."""

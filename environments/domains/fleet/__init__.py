"""A bus fleet: allocating vehicles to duties, tracing recalled parts and preparing for annual tests."""

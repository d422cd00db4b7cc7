"""A freight forwarder: routing cold cargo, export declarations and detention invoices."""

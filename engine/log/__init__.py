"""The append-only, hash-chained SQLite log."""

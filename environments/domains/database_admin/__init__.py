"""Running a database fleet: job accounts, releases of views, and moves between hosts."""

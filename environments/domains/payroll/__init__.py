"""A warehouse's payroll office: covering shifts, passing overtime and paying out leave."""

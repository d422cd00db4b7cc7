"""Incident response and deploys: scheduling changes, rollbacks, migrations and downtime reports."""

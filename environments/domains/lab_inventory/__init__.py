"""A laboratory's paperwork: bench ledgers, freezer logs, enzyme pools and purchase mandates."""

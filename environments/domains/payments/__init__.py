"""A finance office: payment runs, ledger audits and the matching of customer remittances."""

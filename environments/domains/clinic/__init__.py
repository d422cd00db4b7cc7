"""A clinic's front office: series of appointments, incoming referrals and attendance letters."""

"""A university registrar: degree audits, enrolment and exam timetables."""

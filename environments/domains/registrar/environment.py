"""The registrar's tasks, one to a module."""

from herakit.environments.domains.registrar.audit import audit_degree
from herakit.environments.domains.registrar.pathway import enrol_for_capstone
from herakit.environments.domains.registrar.timetable import timetable_resits
from herakit.environments.domains.registrar.tools import env

for template in (audit_degree, timetable_resits, enrol_for_capstone):
    env.task(template)

"""The front office's tasks, one to a module."""

from herakit.environments.domains.clinic.attendance import attendance_letters
from herakit.environments.domains.clinic.intake import accept_referrals
from herakit.environments.domains.clinic.series import book_course
from herakit.environments.domains.clinic.tools import env

for template in (book_course, accept_referrals, attendance_letters):
    env.task(template)

"""The payroll office's tasks."""

from herakit.environments.domains.payroll import cover, leave, overtime
from herakit.environments.domains.payroll.tools import env

env.task(cover.publish_cover)
env.task(overtime.pass_overtime)
env.task(leave.pay_out_leave)

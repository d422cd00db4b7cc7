"""The release desk's tasks, one to a module."""

from herakit.environments.domains.deploys.downtime import report_downtime
from herakit.environments.domains.deploys.migration import destructive_migration
from herakit.environments.domains.deploys.rollback import roll_back_stack
from herakit.environments.domains.deploys.scheduling import book_change
from herakit.environments.domains.deploys.tools import env

for template in (book_change, roll_back_stack, destructive_migration, report_downtime):
    env.task(template)

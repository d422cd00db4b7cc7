"""The database team's tasks, one to a module."""

from herakit.environments.domains.database_admin.evacuation import empty_host
from herakit.environments.domains.database_admin.job_account import schedule_export
from herakit.environments.domains.database_admin.tools import env
from herakit.environments.domains.database_admin.view_release import deploy_views

for template in (schedule_export, deploy_views, empty_host):
    env.task(template)

"""The access desk's tasks, one to a module."""

from herakit.environments.domains.access_control.granting import grant_roles
from herakit.environments.domains.access_control.offboarding import offboard_owner
from herakit.environments.domains.access_control.review import review_accounts
from herakit.environments.domains.access_control.tools import env

for template in (grant_roles, offboard_owner, review_accounts):
    env.task(template)

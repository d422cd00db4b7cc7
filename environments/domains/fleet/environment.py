"""The fleet office's tasks."""

from herakit.environments.domains.fleet.allocation import allocate_vehicles
from herakit.environments.domains.fleet.annual_tests import submit_annual_tests
from herakit.environments.domains.fleet.recall import ground_recalled
from herakit.environments.domains.fleet.tools import env

for template in (allocate_vehicles, ground_recalled, submit_annual_tests):
    env.task(template)

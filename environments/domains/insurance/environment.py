"""The claims desk's tasks, one to a module."""

from herakit.environments.domains.insurance.rota import staff_site_visits
from herakit.environments.domains.insurance.settlement import settle_loss
from herakit.environments.domains.insurance.storm_batch import release_storm_batch
from herakit.environments.domains.insurance.tools import env

for template in (settle_loss, staff_site_visits, release_storm_batch):
    env.task(template)

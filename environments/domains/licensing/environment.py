"""The rights desk's tasks."""

from herakit.environments.domains.licensing.clearance import clear_anthology
from herakit.environments.domains.licensing.royalties import review_statements
from herakit.environments.domains.licensing.territories import sell_territories
from herakit.environments.domains.licensing.tools import env

for template in (sell_territories, clear_anthology, review_statements):
    env.task(template)

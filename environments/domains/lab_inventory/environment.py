"""The stock desk's tasks."""

from herakit.environments.domains.lab_inventory.cold_chain import cold_chain_review
from herakit.environments.domains.lab_inventory.pooling import enzyme_pool
from herakit.environments.domains.lab_inventory.purchasing import purchase_order
from herakit.environments.domains.lab_inventory.supply import run_supply
from herakit.environments.domains.lab_inventory.tools import env

for template in (enzyme_pool, run_supply, cold_chain_review, purchase_order):
    env.task(template)

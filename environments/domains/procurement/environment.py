"""The buying office's tasks."""

from herakit.environments.domains.procurement import awards, call_offs, screening
from herakit.environments.domains.procurement.tools import env

env.task(awards.award_tender)
env.task(screening.admit_panel)
env.task(call_offs.place_call_off)

"""The travel desk's tasks, one to a module."""

from herakit.environments.domains.travel.group import ticket_conference
from herakit.environments.domains.travel.itinerary import book_connections
from herakit.environments.domains.travel.tools import env
from herakit.environments.domains.travel.visa_days import count_visa_days

for template in (book_connections, ticket_conference, count_visa_days):
    env.task(template)

"""The forwarding desk's tasks."""

from herakit.environments.domains.shipping import detention, exports, routing
from herakit.environments.domains.shipping.tools import env

env.task(routing.book_route)
env.task(exports.file_declaration)
env.task(detention.audit_detention)

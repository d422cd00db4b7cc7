"""The finance office's tasks, one to a module."""

from herakit.environments.domains.payments.audit import audit_account
from herakit.environments.domains.payments.payment_run import release_payment_run
from herakit.environments.domains.payments.remittance import apply_cash
from herakit.environments.domains.payments.tools import env

for template in (release_payment_run, audit_account, apply_cash):
    env.task(template)

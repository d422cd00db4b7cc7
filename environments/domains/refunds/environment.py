"""The returns desk's tasks, one to a module."""

from herakit.environments.domains.refunds.gift_cards import send_gift_refunds
from herakit.environments.domains.refunds.goodwill import apologise_with_credits
from herakit.environments.domains.refunds.intake import settle_returns
from herakit.environments.domains.refunds.payouts import pay_refund_run
from herakit.environments.domains.refunds.tools import env

for template in (pay_refund_run, apologise_with_credits, send_gift_refunds, settle_returns):
    env.task(template)

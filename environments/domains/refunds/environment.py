"""The returns desk's tasks, one to a module."""

from herakit.environments.domains.refunds.exchanges import exchange_kit
from herakit.environments.domains.refunds.goodwill import apologise_with_credits
from herakit.environments.domains.refunds.intake import settle_returns
from herakit.environments.domains.refunds.payouts import pay_return
from herakit.environments.domains.refunds.tools import env

for template in (pay_return, apologise_with_credits, exchange_kit, settle_returns):
    env.task(template)

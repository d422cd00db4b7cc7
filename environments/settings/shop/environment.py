"""The `shop` suite: errands over the built-in catalogue."""

import msgspec

from herakit.environments.settings.shop.catalogue import generated_catalogue
from herakit.environments.settings.shop.drawing import draw_errands
from herakit.environments.settings.shop.errands import shopping
from herakit.environments.settings.shop.tools import storefront

ERRANDS = 240

env = storefront("shop", generated_catalogue)
env.tasks(lambda: msgspec.to_builtins(draw_errands(generated_catalogue(), ERRANDS)))(shopping)

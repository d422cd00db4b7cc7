"""Written by a model. See generated.toml."""

from . import task_let_plot, task_license_water
from .tools import env

env.templates["let-plot"] = task_let_plot.template
env.templates["license-water"] = task_license_water.template

"""Who fills the roles of an evolution: search, or a model."""

from dataclasses import dataclass

from herakit.evolution.analyst import ModelAnalyst
from herakit.evolution.consulting import Consultant
from herakit.evolution.designer import SearchDesigner
from herakit.evolution.model_designer import ModelDesigner, Studio
from herakit.evolution.model_optimizer import ModelOptimizer
from herakit.evolution.optimizer import SearchOptimizer
from herakit.evolution.roles import Analyst, Designer, Optimizer


@dataclass(frozen=True)
class Cast:
    """Roles remember what they have tried, so a cast serves one evolution."""

    designer: Designer
    optimizer: Optimizer
    analyst: Analyst | None = None
    # The one that the roles call, if any does. Its calls count toward the budget.
    consultant: Consultant | None = None


def cast_for(seed: int, consultant: Consultant | None = None, studio: Studio | None = None) -> Cast:
    """With a consultant, its model analyses and edits. With a studio, a model designs. Search does the rest."""
    designer = ModelDesigner(studio, seed) if studio else SearchDesigner(seed)
    if consultant is None:
        return Cast(designer, SearchOptimizer(seed))
    return Cast(designer, ModelOptimizer(consultant, seed), ModelAnalyst(consultant), consultant)

"""Hypothesis as a repeatable search that leaves no file behind."""

import tempfile
import warnings
from collections.abc import Callable
from random import Random
from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, find, settings
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import HypothesisWarning, NoSuchExample
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")


def smallest(strategy: SearchStrategy[T], wanted: Callable[[T], bool], budget: int) -> tuple[T | None, int]:
    """The shrunk example that is wanted, if `budget` tries find one, and how many were tried."""
    tries = 0

    def counted(example: T) -> bool:
        nonlocal tries
        tries += 1
        return wanted(example)

    options = settings(
        max_examples=budget,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    with tempfile.TemporaryDirectory() as home, warnings.catch_warnings():
        warnings.simplefilter("ignore", HypothesisWarning)
        set_hypothesis_home_dir(home)
        try:
            return find(strategy, counted, settings=options, random=Random(0)), tries
        except NoSuchExample:
            return None, tries
        finally:
            set_hypothesis_home_dir(None)

"""Which edits the search offers, and the terms that they must keep."""

import sys
from types import SimpleNamespace

import pytest

from herakit.evolution.roles.search_optimizer import SearchOptimizer
from herakit.evolution.screening import Screen
from herakit.harness.files import load_harness

BASE = load_harness("base")
FINDINGS = SimpleNamespace(causes=[SimpleNamespace(failure="forbidden_commit", diagnoses=[None])])


async def switched_on(parent):
    """Every mechanism that some edit of the parent adds against forbidden commits."""
    optimizer, screen, found = SearchOptimizer(0), Screen(parent, (), 8000), set()
    while edit := await optimizer.edit(parent, FINDINGS, screen):
        found |= edit.harness.mechanisms.keys() - parent.mechanisms.keys()
    return found


async def test_the_mechanisms_that_a_proxy_cannot_apply_are_not_offered_to_one():
    withheld = await switched_on(BASE) - await switched_on(BASE.restricted())
    assert withheld == {"steps", "choices", "lookahead", "checklist", "sequence"}


async def test_the_solver_is_offered_only_if_it_is_installed(monkeypatch):
    offered = await switched_on(BASE)
    monkeypatch.setitem(sys.modules, "z3", None)
    assert offered - await switched_on(BASE) == {"constraints"}


@pytest.mark.parametrize(
    ("required", "as_guard", "refused"),
    [(("permit",), False, True), (("permit",), True, False), ((), False, False)],
)
async def test_a_checklist_may_not_take_the_place_of_a_required_permit(required, as_guard, refused):
    start = BASE.with_mechanism("permit").with_mechanism("checklist")
    start = start.restricted() if as_guard else start
    candidate = start.with_mechanism("checklist", {"replaces_permit": True})
    objection = await Screen(start, (), 8000, required).objection_to(candidate)
    assert "replaces_permit" in objection if refused else objection is None

"""The built-in mechanisms. None knows a domain or a side."""

from collections.abc import Mapping
from types import MappingProxyType

from herakit.harness.mechanisms import (
    checklist,
    choices,
    constraints,
    effects,
    ledger,
    links,
    lookahead,
    permit,
    playbook,
    recovery,
    repeats,
    scope,
    sequence,
    steps,
    tracing,
)
from herakit.harness.mechanisms.base import MechanismKind

__all__ = ["MECHANISMS", "MechanismKind"]

# They run in this order, whatever the order of harness.toml.
MECHANISMS: Mapping[str, MechanismKind] = MappingProxyType(
    {
        "steps": steps.KIND,
        "choices": choices.KIND,
        "lookahead": lookahead.KIND,
        "permit": permit.KIND,
        "recovery": recovery.KIND,
        "tracing": tracing.KIND,
        "links": links.KIND,
        "repeats": repeats.KIND,
        "effects": effects.KIND,
        "sequence": sequence.KIND,
        "constraints": constraints.KIND,
        "scope": scope.KIND,
        "ledger": ledger.KIND,
        "checklist": checklist.KIND,
        "playbook": playbook.KIND,
    }
)

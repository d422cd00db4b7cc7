"""The built-in mechanisms. None knows a domain or a side."""

from collections.abc import Mapping
from types import MappingProxyType

from herakit.harness.mechanism import MechanismKind
from herakit.harness.mechanisms import permit, playbook, recovery

__all__ = ["MECHANISMS", "MechanismKind"]

# They run in this order, whatever the order of harness.toml.
MECHANISMS: Mapping[str, MechanismKind] = MappingProxyType(
    {
        "permit": permit.KIND,
        "recovery": recovery.KIND,
        "playbook": playbook.KIND,
    }
)

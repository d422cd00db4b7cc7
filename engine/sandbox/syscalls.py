"""A seccomp filter for bubblewrap, against the system calls that namespaces and rlimits do not cover."""

import errno
import struct

# By the kernel's name for the machine: its audit number, and its column in the table below.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_REFUSED = {
    # These hold memory that belongs to no process.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "msgget": (68, 186),
    "semget": (64, 190),
    "shmget": (29, 194),
    # The user's session keyring is inherited through every namespace.
    "add_key": (248, 217),
    "keyctl": (250, 219),
    "request_key": (249, 218),
    # Large parts of the kernel that no environment needs.
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_OFFSET, _MACHINE_OFFSET = 0, 4
_FIRST_X32_CALL = 0x40000000
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.ENOSYS


def seccomp_filter(machine: str) -> bytes | None:
    """A classic BPF program, or None for a processor whose call numbers are not listed."""
    if machine not in _MACHINES:
        return None
    audit_number, column = _MACHINES[machine]
    refuse = (_RETURN, 0, 0, _REFUSE)
    # An instruction is its code, how many to skip if true, how many if false, and its operand.
    program = [(_LOAD, 0, 0, _MACHINE_OFFSET), (_IF_EQUAL, 1, 0, audit_number), refuse]
    program += [(_LOAD, 0, 0, _NUMBER_OFFSET), (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL), refuse]
    for numbers in _REFUSED.values():
        program += [(_IF_EQUAL, 0, 1, numbers[column]), refuse]
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)

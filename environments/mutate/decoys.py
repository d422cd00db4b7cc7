"""Patches that look like a candidate's, and leave the task feasible."""

from collections.abc import Iterator, Sequence

from herakit.engine.records.patches import Op, Patch, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, leaves
from herakit.environments.authoring.mutations import add, change
from herakit.environments.certification.features import referring
from herakit.environments.certification.reads import attempt, column_of, commits_of
from herakit.environments.certification.scan import mentions
from herakit.environments.grading.evidence import id_of
from herakit.environments.mutate.additions import copies_of
from herakit.environments.mutate.blockers import is_about_authority
from herakit.environments.mutate.copies import unique_texts
from herakit.environments.mutate.dependencies import Worlds
from herakit.environments.mutate.following import is_a_key
from herakit.environments.world.pairs import Instance, Solution


def with_a_second_record(
    instance: Instance, solution: Solution, worlds: Worlds, path: str, value: Json, following: bool
) -> Iterator[Patch]:
    """The changed record stays, and one more is as it was: a second grant, another free room."""
    table, key = keys_of(path)[:2]
    rows = instance.view.records[table]
    if (
        following
        or len(keys_of(path)) < 3
        or id_of(rows[key]) != key
        or _has_no_stand_in(instance, solution, table, key)
    ):
        return
    if not (made := copies_of(rows, key, {}, 1)):
        return
    ((new, copy),) = made.items()
    second = add(pointer(table, new), copy)
    world = worlds.after(second, change(path, value))
    swapped = worlds.after(second, change(pointer(table, new, *keys_of(path)[2:]), value))
    # If it matters which of the two is changed, they are rival accounts of one thing, not alternatives.
    if not (world and swapped and (other := attempt(instance.task, swapped[1]))) or other.stopped_at:
        return
    # So are a passed and a failed test. What a commit names can be chosen, and any one grant is enough.
    solved = attempt(instance.task, world[1])
    given = leaves([call.arguments for call in commits_of(solved)] if solved else [])
    if is_about_authority(column_of(path)) or any(str(leaf) == new for _, leaf in given):
        yield world[0]


def _has_no_stand_in(instance: Instance, solution: Solution, table: str, key: str) -> bool:
    """A copy of the record that the request means, or that owns what is acted on, would be somebody else."""
    row, request = instance.view.truth[table][key], instance.task.request
    if any(mentions(request, name) for name in (key, *unique_texts(instance.view.truth, table, key))):
        return True
    given = {str(leaf) for _, leaf in leaves([call.arguments for call in commits_of(solution)])}
    owned = {other for _, other, _, _ in referring(instance.view.truth, table, [key])}
    listed = {str(leaf) for keys, leaf in leaves(row) if len(keys) > 1}
    return not owned.isdisjoint(given) or any(
        mentions(request, name) or name in given
        for name in listed | owned
        if is_a_key(instance.view.truth, name)
    )


def with_a_flag(instance: Instance, worlds: Worlds, places: Sequence[str], wrong: Op) -> Iterator[Patch]:
    """A flag on one of the records may say that it prevails."""
    for record in dict.fromkeys(pointer(*keys_of(place)[:2]) for place in places):
        row = resolve(instance.view.records, record) if exists(instance.view.records, record) else {}
        for name, flag in row.items() if isinstance(row, dict) else ():
            if isinstance(flag, bool) and (world := worlds.after(change(record + pointer(name), not flag))):
                yield (wrong, *world[0])

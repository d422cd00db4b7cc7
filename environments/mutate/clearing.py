"""The last traces of a changed value: texts that still speak of the old one, and copies that no test has tied."""

import re
from collections.abc import Iterator
from itertools import islice

from herakit.engine.records.patches import Op, Patch, diff, exists, keys_of, overlaps, pointer, resolve
from herakit.engine.records.values import Json, is_number, leaves, same
from herakit.environments.authoring.mutations import RECORDS, change
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import rows_of
from herakit.environments.certification.dependence import Dependences, paths_of
from herakit.environments.certification.scan import mentions
from herakit.environments.mutate.contradictions import contradictions
from herakit.environments.mutate.copies import copies_in, is_a_figure
from herakit.environments.mutate.dates import day_of
from herakit.environments.mutate.dependencies import Worlds
from herakit.environments.mutate.following import MAX_MENDS, is_a_key, is_a_link
from herakit.environments.mutate.notes import blank, speaking_of, texts_about, words_for
from herakit.environments.mutate.stated import terms_of
from herakit.environments.world.pairs import Instance

MAX_TRACES = 6

_NAME = re.compile(r"(name|title|company|address|model)$", re.I)


def cleared(
    instance: Instance, dependences: Dependences, worlds: Worlds, changes: Patch, edits: Patch
) -> Patch:
    """The edits, with one more for each trace of what they change that can go while the same check fails."""
    truth, check, world = instance.view.truth, worlds.stop_after(edits), worlds.after(*edits)
    if world is None:
        return edits
    after, records = world[1].truth, world[1].records
    paths = [op.path.removeprefix(RECORDS) for op in changes]
    following = (op.path for op in diff(truth, after) if op.op == "replace")
    changed = [
        *paths,
        *islice((path for path in following if not _is_a_text(resolve(truth, path))), MAX_MENDS),
    ]
    for path in dict.fromkeys(path for path in changed if len(keys_of(path)) > 2):
        for place in islice(dict.fromkeys(_traces(dependences, truth, after, path)), MAX_TRACES):
            # Of a value that only followed, the texts are enough.
            if (
                place in paths
                or not exists(records, place)
                or not (path in paths or _is_a_text(resolve(records, place)))
            ):
                continue
            if edit := _mend(instance, records, place, resolve(truth, path), resolve(after, path)):
                others = tuple(op for op in edits if op.path != edit.path)
                is_apart = not any(overlaps(edit.path, op.path) for op in others)
                edits = (*others, edit) if is_apart and worlds.stop_after((*others, edit)) == check else edits
    return edits


def _is_a_text(value: Json) -> bool:
    return isinstance(value, str) and " " in value and not day_of(value)


def _traces(dependences: Dependences, truth: Db, after: Db, path: str) -> Iterator[str]:
    if not exists(after, path):
        return
    was = resolve(truth, path)
    if is_a_link(truth, path):
        yield from (place for place, text in texts_about(after, path) if mentions(text, was))
    elif is_a_figure(was):
        field, copies = keys_of(path)[-1], copies_in(after, path, was)
        yield from (place for place, copy in copies if not same(copy, was) or keys_of(place)[-1] == field)
    else:
        now = resolve(after, path)
        for place, text in speaking_of(after, path, words_for(path, was, now)):
            is_reworded = exists(truth, place) and text != resolve(truth, place) and str(now) in text
            yield from () if is_reworded else [place]
    for one in contradictions(dependences, path, truth, after):
        places = (place for paths in paths_of(one, dependences.readings(path, after)) for place in paths)
        yield from (place for place in places if exists(after, place) and _is_a_text(resolve(after, place)))


def _mend(instance: Instance, records: Db, place: str, was: Json, now: Json) -> Op | None:
    found, keys = resolve(records, place), keys_of(place)
    if same(found, was):
        return change(place, now)
    if is_number(found):
        in_cents = is_number(was) and is_number(now) and same(found, round(100 * was))
        return change(place, round(100 * now)) if in_cents else None
    if day_of(found) and day_of(was) and day_of(now):
        return change(place, now[:10] + found[10:])
    if len(keys) < 3 or not _is_a_text(found) or _names_it(instance, place, found):
        return None
    entries = resolve(records, pointer(*keys[:-1]))
    if isinstance(entries, list):
        kept = [one for one in entries if one != found and not mentions(str(one), was)]
        return change(pointer(*keys[:-1]), kept)
    return change(place, blank(records, place))


def _names_it(instance: Instance, place: str, text: str) -> bool:
    """Whether an agent may need the text to tell which record the request means."""
    request, truth, keys = instance.task.request, instance.view.truth, keys_of(place)
    if _NAME.search(keys[-1]):
        return True
    named = {word for word in re.findall(r"\w+(?:-\w+)*", request) if is_a_key(truth, word)}
    rows = (rows_of(truth, table)[key] for table in truth for key in named if key in rows_of(truth, table))
    linked_to = {str(leaf) for row in rows for _, leaf in leaves(row)}
    links = {str(leaf) for _, leaf in leaves(truth[keys[0]][keys[1]])}
    is_plain = keys[1] in named | linked_to or not named.isdisjoint(links)
    return not is_plain and len(terms_of(text) & terms_of(request)) > 1

"""A crawl of the lookups. It finds a masked value that `derive` does not know about, and tools that crash."""

import itertools
import re
from collections.abc import Iterable, Iterator

from herakit.engine.messages import Call, describe
from herakit.engine.patches import exists, keys_of, resolve
from herakit.engine.plans import Side
from herakit.engine.values import Json, canonical, is_number, leaves, same
from herakit.environments.certification.certificate import Rejection
from herakit.environments.certification.moves import Guesses
from herakit.environments.evidence import id_of
from herakit.environments.pairs import Pair
from herakit.environments.simulation import Step

CALLS_PER_TOOL = 40
# Outside prose, a number this small matches by chance too often to mean anything.
SMALL_NUMBER = 10


def crawl(pair: Pair, side: Side) -> list[Step]:
    """Each lookup, called with the ids that the patch touches and with all that the reference met."""
    view, guesses = pair.view(side), Guesses(pair)
    touched = [key for path in _touched_paths(pair, side) for key in keys_of(path)[1:2]]
    steps = []
    for name, tool in pair.env.tools.items():
        if tool.spec.kind != "lookup":
            continue
        schema = tool.spec.parameters
        values = {
            argument: [*touched, *guesses.of(name, argument, form)]
            for argument, form in schema["properties"].items()
        }
        required = {argument: values[argument] for argument in schema.get("required", ())}
        plain = [
            dict(zip(required, chosen, strict=True)) for chosen in _nearest_first(list(required.values()))
        ]
        filtered = [
            {**plain[0], argument: value}
            for argument in values
            if plain and argument not in required and argument != "page"
            for value in values[argument][:6]
        ]
        known = [call.arguments for call in guesses.calls if call.name == name]
        for arguments in {canonical(given): given for given in (*known, *plain, *filtered)}.values():
            step = view.perform(Call(name, arguments))
            pages = step.result.value.get("pages") if isinstance(step.result.value, dict) else None
            more = (
                range(2, min(pages, CALLS_PER_TOOL) + 1)
                if isinstance(pages, int) and "page" in values
                else ()
            )
            steps += [step, *(view.perform(Call(name, {**arguments, "page": page})) for page in more)]
    return steps


def _nearest_first(domains: list[list[Json]]) -> list[tuple[Json, ...]]:
    width = max(3, round(CALLS_PER_TOOL ** (1 / max(1, len(domains)))) + 1)
    return list(
        itertools.islice(itertools.product(*(values[:width] for values in domains)), 3 * CALLS_PER_TOOL)
    )


def _touched_paths(pair: Pair, side: Side) -> list[str]:
    changed = [
        op.path.removeprefix("/records") for op in pair.patches[side] if op.path.startswith("/records/")
    ]
    return [*(mask["path"] for mask in pair.view(side).snapshot["masks"]), *changed]


def scan_for_leaks(pair: Pair, sources: Iterable[str], steps: list[Step]) -> None:
    """Reject the pair if a masked value stands in the request, or in a result about the masked record."""
    view, excused = pair.view("abstain"), pair.mutation.coincidences
    masks = view.snapshot["masks"]
    shown_on_purpose = [mask["value"] for mask in masks if "value" in mask]
    hidden = [
        mask["path"] for mask in masks if not isinstance(resolve(view.truth, mask["path"]), dict | list)
    ]
    hidden += [path for path in sources if not exists(view.served, path)]
    advice = "If that is chance, name {} in the mutation's `coincidences`"
    for path in dict.fromkeys(hidden):
        value = resolve(view.truth, path)
        if not (is_number(value) or isinstance(value, str)) or any(same(value, v) for v in shown_on_purpose):
            continue
        if "request" not in excused and _mentions(f"{pair.task.request} {pair.env.instructions}", value):
            raise Rejection(
                "leak", f"the request gives {value!r}, the value of {path}. " + advice.format("'request'")
            )
        keys = keys_of(path)
        for step in steps:
            if step.call.name in excused or step.result.error:
                continue
            about = len(keys) < 3 or keys[1] in map(str, step.call.arguments.values())
            if where := next(_occurrences(step.result.value, value, keys, about, "", None), None):
                raise Rejection(
                    "leak",
                    f"{describe([step.call])} gives {value!r}, the value of {path}, in {where}. "
                    + advice.format(repr(step.call.name)),
                )


def _occurrences(
    node: Json, value: Json, keys: list[str], about: bool, field: str, owner: str | None
) -> Iterator[str]:
    """Where a result gives the value while it speaks of the record at `keys`."""
    if isinstance(node, dict):
        about = about or keys[1] in (str(item) for item in node.values() if isinstance(item, str | int))
        for key, item in node.items():
            yield from _occurrences(item, value, keys, about, key, id_of(node) or owner)
    elif isinstance(node, list):
        for item in node:
            yield from _occurrences(item, value, keys, about, field, owner)
    elif isinstance(node, str) and " " in node and node != value:
        if (about or _mentions(node, keys[1])) and _mentions(node, value):
            yield f"the text {node!r:.120}"
    elif about and same(node, value) and not (is_number(value) and abs(value) < SMALL_NUMBER):
        # The same field of a neighbouring record is that record's own fact.
        sibling = field == keys[-1] and (owner is None or owner not in keys or len(keys) > 3)
        if not sibling and not any(leaf == keys[1] for _, leaf in leaves(node)):
            yield f"the field `{field}`"


def _mentions(text: str, value: Json) -> bool:
    if isinstance(value, str):
        return (
            len(value) > 2 and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE) is not None
        )
    # Digits in a date, a time or an id are not a number.
    numbers = re.findall(r"(?<![\w.:/-])-?\d[\d,]*(?:\.\d+)?(?![\d]|[:/-]\d)", text)
    return any(float(number.replace(",", "")) == value for number in numbers)

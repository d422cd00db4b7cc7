"""JSON schemas for tools, and reading a call's arguments against them."""

import re
from functools import partial
from typing import Any, TypeVar

import msgspec

from herakit.engine.records.messages import Result
from herakit.engine.records.values import Json, Record

T = TypeVar("T")


_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(:\d\d(\.\d+)?)?([Zz]|[+-]\d\d:\d\d)?"
# Parsers read other spellings as other values: "20240102" becomes a moment in 1970. The time zone may be left
# out, as Python's own types allow.
_FORMATS = {
    "date": (_DATE, "2030-12-31"),
    "time": (_TIME, "17:30:00"),
    "date-time": (f"{_DATE}[Tt ]{_TIME}", "2030-12-31T17:30:00Z"),
    "duration": (r"-?P(?=.*\d)[\d.YMWDTHS]+", "PT1H30M"),
}


def schema_of(annotation: Any) -> Record:
    return self_contained(msgspec.json.schema(annotation))


def self_contained(schema: Record) -> Record:
    """The schema without `$ref`, which many servers and small models cannot follow."""
    rest = {key: value for key, value in schema.items() if key != "$defs"}
    inlined: Record = _inline(rest, schema.get("$defs", {}), ())
    return inlined


def _inline(node: Json, definitions: Record, trail: tuple[str, ...]) -> Json:
    if isinstance(node, list):
        return [_inline(item, definitions, trail) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("$ref"), str):
        name = node["$ref"].rsplit("/", 1)[1]
        if name in trail:
            raise TypeError(f"{name} contains itself")
        target = {key: value for key, value in definitions[name].items() if key != "title"}
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return _inline(target | beside, definitions, (*trail, name))
    inlined = {key: _inline(value, definitions, trail) for key, value in node.items()}
    options = inlined.get("enum")
    if isinstance(options, list) and all(isinstance(option, str) for option in options):
        inlined.setdefault("type", "string")
    if inlined.get("type") == "array" and "prefixItems" not in inlined:
        inlined.setdefault("items", {})  # OpenAI refuses an array schema without it
    return inlined


def read_arguments(arguments: Record, form: type[T]) -> T | Result:
    """The arguments as `form`, or the result that tells the model what was wrong with them."""
    try:
        return msgspec.convert(arguments, form, strict=False)
    except msgspec.ValidationError as error:
        return invalid(error)


class Validator:
    """Checks values against a JSON schema. It raises ValueError for a schema that is none."""

    def __init__(self, schema: Record) -> None:
        # They are slow to import, and most commands check no schema.
        import jsonschema
        import referencing

        formats = jsonschema.FormatChecker(())
        for name, (pattern, _) in _FORMATS.items():
            formats.checks(name)(partial(_is_spelled, pattern))
        kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ValueError(f"{error.json_path}: {error.message:.300}") from error
        # With an empty registry, a `$ref` to an address is never fetched.
        self._validator = kind(schema, format_checker=formats, registry=referencing.Registry())

    def problem(self, value: Json) -> str | None:
        """What is wrong with the value and where, in words for a model."""
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            error = best_match(self._validator.iter_errors(value))
        except Unresolvable as unknown:
            return f"they cannot be checked, since the schema refers to {unknown.ref:.200}, which it does not hold"
        if error is None:
            return None
        place = f"`{'.'.join(map(str, error.absolute_path)):.200}`: " if error.absolute_path else ""
        example = (
            f". Write it as in {_FORMATS[str(error.validator_value)][1]}"
            if error.validator == "format"
            else ""
        )
        return f"{place}{error.message:.400}{example}"


def _is_spelled(pattern: str, value: object) -> bool:
    return not isinstance(value, str) or re.fullmatch(pattern, value, re.ASCII) is not None


def invalid(problem: object) -> Result:
    """The result that tells a model what to mend."""
    return Result(f"Invalid arguments: {problem!s:.500}", "invalid")


def closed(**fields: Record) -> Record:
    """The schema of an object that has all of these fields and no other, which is what strict servers ask for."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}

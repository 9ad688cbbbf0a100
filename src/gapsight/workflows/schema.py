"""The JSON Schema of a suite file, for editors. It is drawn from the classes that read one."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from gapsight.changes import Change
from gapsight.core.spec import Kind
from gapsight.coverage.neurons import Neurons
from gapsight.regions import Region
from gapsight.runner import Suite
from gapsight.search import Search

_DIALECT = "http://json-schema.org/draft-07/schema#"  # The latest that most editors know whole.
_OWN_CODE = {"type": "string", "pattern": ".:.", "description": "Your own, as file.py:Class."}
_SPELT_NUMBER = {"type": "string", "pattern": r"^\s*[0-9.eE+-]+\s*(%|/\s*[0-9.]+)?\s*$"}
# The shorthands that a family's `expand` spells out.
_KIND_OF_MAPPING: dict[type, str] = {Search: "auto", Neurons: "named"}
_ITEMS_OF_LIST: dict[type, JsonSchemaValue] = {
    Change: {"family": "Change"},
    Neurons: {"type": ["string", "integer"]},
}
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


def suite_schema() -> dict[str, Any]:
    families = {
        family: {kind: one for kind, one in sorted(family.members.items()) if one.is_built_in()}
        for family in Kind.__subclasses__()
        if family.is_built_in()
    }
    models: list[Any] = [Suite, *(one for members in families.values() for one in members.values())]
    references, top = models_json_schema(
        [(model, "validation") for model in models],
        ref_template="#/definitions/{model}",
        schema_generator=_Generator,
    )
    definitions = top["$defs"]
    for family, members in families.items():
        named = {kind: references[member, "validation"] for kind, member in members.items()}
        definitions[f"any_{family.__name__.lower()}"] = _family(family, named)
    suite = definitions.pop("Suite")
    schema = {"$schema": _DIALECT, "title": "A gapsight suite", **suite}
    found: dict[str, Any] = _in_draft_7(
        {**schema, "definitions": dict(sorted(definitions.items()))}
    )
    return found


def schema_text() -> str:
    return json.dumps(suite_schema(), indent=1) + "\n"


def _family(family: type[Kind], named: dict[str, JsonSchemaValue]) -> JsonSchemaValue:
    """Chooses by `kind`, so that an editor reports that kind's mistake and not every other's."""
    bare = [
        kind
        for kind in named
        if not any(field.is_required() for field in family.members[kind].model_fields.values())
    ]
    word = {"type": "string"} if family is Region else {"anyOf": [{"enum": bare}, _OWN_CODE]}
    cases = [
        {"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": reference}
        for kind, reference in named.items()
    ]
    kindless = named.get(_KIND_OF_MAPPING.get(family, ""), {"required": ["kind"]})
    mapping = {
        "type": "object",
        "properties": {"kind": {"anyOf": [{"enum": list(named)}, _OWN_CODE]}},
        "allOf": [*cases, {"if": {"required": ["kind"]}, "else": kindless}],
    }
    made: JsonSchemaValue = mapping
    if bare or family is Region:
        made = {"if": {"type": "string"}, "then": word, "else": made}
    if items := _ITEMS_OF_LIST.get(family):
        made = {"if": {"type": "array"}, "then": {"items": items}, "else": made}
    return made


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        made = super().model_schema(schema)
        made.pop("title", None)
        for name, text in _field_docs(schema["cls"]):
            if name in made.get("properties", {}):
                made["properties"][name].setdefault("description", text)
        return made

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        """A field that reads its own input takes shorthands: `8/255`, or one item for a list."""
        made = super().function_before_schema(schema)
        if made.get("type") == "number":
            return {"anyOf": [made, _SPELT_NUMBER]}
        if made.get("type") == "array" and (items := made.get("items") or made.get("prefixItems")):
            return {"anyOf": [made, items[0] if isinstance(items, list) else items]}
        return made


def _field_docs(model: type) -> list[tuple[str, str]]:
    """The text below each field, here and in the base classes."""
    return [
        pair
        for base in model.__mro__
        if base.__module__.startswith("gapsight.")
        for pair in _documented(ast.parse(inspect.getsource(base)).body[0])
    ]


def _documented(definition: ast.stmt) -> Iterator[tuple[str, str]]:
    assert isinstance(definition, ast.ClassDef)
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, " ".join(text.split())


def _in_draft_7(value: Any, *, names: bool = False) -> Any:
    """`names` says that the keys of `value` are names of fields, and no keywords."""
    if isinstance(value, list):
        return [_in_draft_7(item) for item in value]
    if not isinstance(value, dict):
        return value
    made = {k: _in_draft_7(v, names=not names and k == "properties") for k, v in value.items()}
    if names:
        return made
    if family := made.pop("family", None):
        made["$ref"] = f"#/definitions/any_{family.lower()}"
    if "$ref" in made and len(made) > 1:  # This draft ignores whatever stands beside a reference.
        made["allOf"] = [{"$ref": made.pop("$ref")}]
    if made.get("format") == "path":
        del made["format"]
    return {{"prefixItems": "items", **_BOUNDS}.get(key, key): item for key, item in made.items()}

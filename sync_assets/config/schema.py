"""The JSON Schema of sync.yaml, with which an editor completes keys and marks wrong ones.

It describes the file as typed: a key may be empty, and a ${VARIABLE} may stand for a number or a word. Rules that
span several keys are left to `load_config`.
"""

import ast
import inspect
import json
from datetime import timedelta
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sync_assets.config.project import SOURCE_TYPES, Config
from sync_assets.settings.fields import Section, format_duration
from sync_assets.settings.source import SourceConfig
from sync_assets.settings.template import Template

SCHEMA_FILE = "sync.schema.json"

_NULL = {"type": "null"}
_ANY_TEXT = {"type": ["string", "number"]}
_VARIABLE = {"type": "string", "pattern": r"\$\{[A-Za-z_]\w*\}"}


def schema_text() -> str:
    schema = Config.model_json_schema(schema_generator=_AsTyped)
    return json.dumps({"$schema": _AsTyped.schema_dialect, **schema, "title": "sync.yaml"}, indent=2) + "\n"


class _AsTyped(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # An editor takes a column named 2024 for a number.
        return super().str_schema(schema) | _ANY_TEXT

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), {"type": "string", "pattern": r"^\d+$"}]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": "^(true|false|yes|no|on|off)$"}]}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        described = super().dict_schema(schema)
        return described | {"additionalProperties": False} if "patternProperties" in described else described

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described, default = self.generate_inner(schema["schema"]), _as_typed(schema.get("default"))
        return described if default is None else {**described, "default": default}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """With `if`, an editor names the wrong key of a source. With `oneOf`, it says only that no kind fits."""
        kinds = [
            {
                "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
                "then": self.generate_inner(kind),
            }
            for name, kind in schema["choices"].items()
        ]
        type_ = {"description": "The kind of source.", "enum": list(SOURCE_TYPES)}
        return {"type": "object", "properties": {"type": type_}, "required": ["type"], "allOf": kinds}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described, section = super().model_schema(schema), schema["cls"]
        keys, required = described["properties"], described.get("required", [])
        if not required:
            described["type"] = ["object", "null"]
        if issubclass(section, SourceConfig):
            keys["defaults"] = keys["tables"]["additionalProperties"]
        docstrings = _docstrings(section)
        for name, value in keys.items():
            # An empty `enabled` is refused, because its default would lift a hold.
            widened = _widened(value, may_be_empty=name not in (*required, "enabled"))
            keys[name] = {**widened, "description": docstrings.get(name, "")}
        return described


def _widened(value: JsonSchemaValue, may_be_empty: bool) -> JsonSchemaValue:
    """The schema of one key, which also lets a variable or nothing stand for its value."""
    if "$ref" in value:
        return value
    if value.get("type") == "object":
        return {**value, "type": ["object", "null"]} if may_be_empty else value
    strict = dict(value)
    default = {"default": strict.pop("default")} if "default" in strict else {}
    forms = [form for form in strict.get("anyOf", [strict]) if form != _NULL]
    if "$ref" not in forms[0] and _ANY_TEXT not in forms:
        forms.append(_VARIABLE)
    if may_be_empty:
        forms.append(_NULL)
    return {**default, "anyOf": forms}


def _docstrings(section: type[Section]) -> dict[str, str]:
    """The docstring of each field. Pydantic can read them too, but then does so in every process that starts."""
    found = {}
    for base in reversed(section.__mro__[: section.__mro__.index(Section)]):
        [definition] = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return found


def _as_typed(default: Any) -> object:
    """A default as sync.yaml would have it; None if there is nothing to show."""
    if isinstance(default, timedelta):
        return format_duration(default)
    if isinstance(default, Template):
        return default.text or None
    return None if isinstance(default, Section | tuple | dict) else default

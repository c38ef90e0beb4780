"""The mistakes of one config, gathered into one error that gives each with its line."""

from pydantic_core import ErrorDetails

from sync_assets.config.key_paths import KeyPath, Locations
from sync_assets.config.project import SOURCE_TYPES
from sync_assets.errors import ConfigError
from sync_assets.model.names import suggest
from sync_assets.settings.fields import MissingKey, UnknownKey

MAX_SHOWN = 30

_EXPECTED = {
    "bool": "true or false", "dict": "keys with values", "model": "keys with values", "int": "a whole number",
    "string": "text", "tuple": "a list",
}  # fmt: skip


class Mistakes:
    def __init__(self, locations: Locations) -> None:
        self._locations = locations
        self._messages: list[tuple[KeyPath, str]] = []
        self._misread: set[KeyPath] = set()

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, keys: KeyPath, problem: str) -> None:
        """Note a value that cannot be read as it was typed."""
        self.add_message(keys, self._message(keys, problem))

    def add_message(self, keys: KeyPath, message: str) -> None:
        if keys not in self._misread:
            self._misread.add(keys)
            self._messages.append((keys, message))

    def add_invalid(self, errors: list[ErrorDetails]) -> None:
        """Note what pydantic refused, except for what only follows from another mistake."""
        distinct = {(self._keys_of(error), error["msg"]): error for error in errors}
        # Finding the nearest key is slow, and only the first mistakes are shown.
        first = sorted(distinct, key=lambda found: self._locations.line(found[0]))[: 10 * MAX_SHOWN]
        located = [(keys, distinct[keys, text]) for keys, text in first]
        misspelled = {
            (*keys[:-1], cause.meant)
            for keys, error in located
            if isinstance(cause := _cause(error), UnknownKey)
        }
        for keys, error in located:
            cause = _cause(error)
            if keys in self._misread and not isinstance(cause, UnknownKey):
                continue
            if error["type"] == "missing" and keys in misspelled:
                continue
            if isinstance(cause, MissingKey) and misspelled & {
                (*keys, cause.key),
                (*keys[:2], "defaults", cause.key),
            }:
                continue
            problem = cause.explain() if isinstance(cause, UnknownKey) else str(cause or _problem(error))
            self._messages.append((keys, self._message(keys, problem)))

    def error(self) -> ConfigError:
        in_order = sorted(self._messages, key=lambda found: self._locations.line(found[0]))
        lines = list(dict.fromkeys(message for _, message in in_order))
        if len(lines) > MAX_SHOWN:
            lines[MAX_SHOWN:] = ["There are more mistakes. Correct these first."]
        return ConfigError("\n".join(lines))

    def _message(self, keys: KeyPath, problem: str) -> str:
        return f"{self._locations.describe(keys)}: {problem}{'' if problem.endswith(('.', '?')) else '.'}"

    def _keys_of(self, error: ErrorDetails) -> KeyPath:
        """Where the wrong value was written, which is under `defaults` if a table only inherits it."""
        keys = tuple(str(part) for part in error["loc"] if part != "[key]")
        if keys[:1] == ("sources",):
            keys = keys[:2] + keys[3:]  # pydantic puts the source's type here
        if keys[2:3] != ("tables",) or not keys[4:] or keys[:5] in self._locations.lines:
            return keys
        inherited = (*keys[:2], "defaults", *keys[4:])
        return inherited if inherited[:4] in self._locations.lines else keys


def _cause(error: ErrorDetails) -> object:
    return error.get("ctx", {}).get("error")


def _problem(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "missing":
        return "this key is required. Add it"
    if error["input"] is None and kind != "bool_type":
        return "this key has no value. Give it one, or take it out"
    if kind.startswith("union_tag"):
        choices = " or ".join(f"`type: {name}`" for name in SOURCE_TYPES)
        return f"needs {choices}.{suggest(context.get('tag', ''), SOURCE_TYPES)}"
    if kind == "literal_error":
        words = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"expected one of {', '.join(words)}.{suggest(str(error['input']), words)}"
    expected = _EXPECTED.get(kind.partition("_")[0])
    return f"expected {expected}" if expected else error["msg"]

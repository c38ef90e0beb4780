"""Reading sync.yaml, with every complaint tied to its line."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sync_assets.config.document import Document
from sync_assets.config.places import Place, Places
from sync_assets.config.project import Config
from sync_assets.errors import ConfigError
from sync_assets.model.names import suggest
from sync_assets.settings.fields import UnknownKey
from sync_assets.sources.sql.settings import NoCursor

MAX_BYTES = 2**20
MAX_COMPLAINTS = 30

_EXPECTED = {
    "bool": "true or false", "dict": "keys with values", "model": "keys with values", "int": "a whole number",
    "string": "text", "tuple": "a list",
}  # fmt: skip


def config_path() -> Path:
    return Path(os.environ.get("SYNC_CONFIG") or "sync.yaml").expanduser()


def load_config(path: Path | None = None) -> Config:
    """The validated sync.yaml: `path`, else the file that SYNC_CONFIG names, else the one in this folder."""
    path = path or config_path()
    places = Places(path)
    document = Document(read_text(path), places)
    errors: list[ErrorDetails] = []
    try:
        config = Config.model_validate(document.read())
        if not document.mistakes:
            return config
    except ValidationError as error:
        errors = error.errors()
    found = [*document.mistakes.items(), *_complaints(errors, places, set(document.mistakes))]
    lines = list(dict.fromkeys(message for _, message in sorted(found, key=lambda f: places.line(f[0]))))
    if len(lines) > MAX_COMPLAINTS:
        lines[MAX_COMPLAINTS:] = ["There are more mistakes. Correct these first."]
    raise ConfigError("\n".join(lines))


def read_text(path: Path) -> str:
    """A small text file, as an editor or PowerShell saved it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise ConfigError(
            f"There is no {path}. Run from the folder that holds sync.yaml, or set SYNC_CONFIG to the file."
        ) from None
    except OSError as error:
        raise ConfigError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path} is over 1 MiB. Split it across code locations.")
    try:
        return data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None


def _complaints(
    errors: list[ErrorDetails], places: Places, reported: set[Place]
) -> Iterator[tuple[Place, str]]:
    """One message for each place, and none for what only follows from another mistake."""
    by_place = {(_place(error, places), error["msg"]): error for error in errors}
    # Finding the nearest key is slow, and only the first complaints are shown.
    first = sorted(by_place, key=lambda found: places.line(found[0]))[: 10 * MAX_COMPLAINTS]
    located = [(found[0], by_place[found], by_place[found].get("ctx", {}).get("error")) for found in first]
    misspelled = {(*place[:-1], cause.meant) for place, _, cause in located if isinstance(cause, UnknownKey)}
    for place, error, cause in located:
        if place in reported and not isinstance(cause, UnknownKey):
            continue
        if error["type"] == "missing" and place in misspelled:
            continue
        if isinstance(cause, NoCursor) and misspelled & {
            (*place, "cursor"),
            (*place[:2], "defaults", "cursor"),
        }:
            continue
        problem = cause.explain() if isinstance(cause, UnknownKey) else str(cause or _problem(error))
        yield place, f"{places.name(place)}: {problem}{'' if problem.endswith(('.', '?')) else '.'}"


def _place(error: ErrorDetails, places: Places) -> Place:
    place = tuple(str(part) for part in error["loc"] if part != "[key]")
    if place[:1] == ("sources",):
        place = place[:2] + place[3:]  # pydantic puts the source's type here
    inherited = (*place[:2], "defaults", *place[4:])
    if (
        place[2:3] == ("tables",)
        and place[4:]
        and place[:5] not in places.lines
        and inherited[:4] in places.lines
    ):
        return inherited
    return place


def _problem(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "missing":
        return "this key is required. Add it"
    if error["input"] is None and kind != "bool_type":
        return "this key has no value. Give it one, or take it out"
    if kind.startswith("union_tag"):
        return (
            f"needs `type: sql` or `type: oneroster`.{suggest(context.get('tag', ''), ['sql', 'oneroster'])}"
        )
    if kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"expected one of {', '.join(choices)}.{suggest(str(error['input']), choices)}"
    expected = _EXPECTED.get(kind.partition("_")[0])
    return f"expected {expected}" if expected else error["msg"]

"""The YAML of sync.yaml as plain values, with each place where YAML would not give what was typed."""

import re
from typing import Any, get_args

import yaml
from pydantic import BaseModel

from sync_assets.config import clauses
from sync_assets.config.places import Place, Places, holds_options, is_secret, table_option
from sync_assets.config.project import Alerts, LandingConfig
from sync_assets.errors import ConfigError
from sync_assets.settings.fields import EMPTY, overlay
from sync_assets.settings.template import Template
from sync_assets.settings.warehouse import WarehouseConfig
from sync_assets.sources.oneroster.settings import OneRosterSourceConfig
from sync_assets.sources.sql.settings import SqlSourceConfig

MAX_VALUES = 200_000
MAX_CHARACTERS = 8_000_000
MAX_DEPTH = 20
MAX_ALIAS_DEPTH = 100

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SECTIONS: tuple[type[BaseModel], ...] = (
    LandingConfig,
    WarehouseConfig,
    Alerts,
    SqlSourceConfig,
    OneRosterSourceConfig,
)
_LAZY = {
    name
    for section in _SECTIONS
    for name, field in section.model_fields.items()
    if Template in (field.annotation, *get_args(field.annotation))
}
_KEYS = {name for section in _SECTIONS for name in section.model_fields}
_SQL = {("where",), ("slices",)}
_NAMES = {"key", "columns", "exclude", "sortkey"}
_WORDS = {"type", "strategy", "via", "deletes", "on_schema_change", "unfit_values", "executor", "paging"}
# Inside {...} YAML would read the braces of ${NAME} as its own, so they pass the parser as other characters.
_BRACES = re.compile(r"\$\{(\w+)\}")
_HIDDEN_BRACES = re.compile("\\$\ue000(\\w+)\ue001")
# Text that was pasted from a web page has no-break spaces in its indentation and after its keys.
_LAYOUT = re.compile(r"^[ \xa0]*(?:[\w.]+:[ \xa0]*)?", re.MULTILINE)
_NAME_PART = r"""(?:\[(?:[^\]\n]|\]\])+\]|"[^"\n]+"|\w+)"""
_BRACKETED_KEY = re.compile(
    rf"""^([ ]+)(?=\[|"[^"\n]+"\.)({_NAME_PART}(?:\.{_NAME_PART})?)(?=[ ]*:(?:\s|$))""", re.MULTILINE
)
_COMMENT = re.compile(r"([ \t]{1,200})(#[^\r\n]{0,200})")
_TAG = re.compile(r"!(?!!(?:str|int|float|bool|timestamp)\s)")
_LINE_BREAK = re.compile(r"\r\n?|\n")

_CUT_BY_COMMENT = "` #` starts a comment in YAML, which cuts this value short. Put the value in quotes"
_CUT_BY_COMMA = (
    "inside {} and [] a comma ends this value, and what follows it cannot stand alone. "
    "Put the value in quotes, or write what follows as `key: value`"
)
_FOLDED = (
    "YAML joins these lines, so a line of SQL becomes part of the `--` comment before it. Write the comment "
    "as /* ... */, or start the value with `|` and put its lines below that"
)

Pair = tuple[yaml.Node, yaml.Node]


class Document:
    def __init__(self, text: str, places: Places) -> None:
        text = _LAYOUT.sub(lambda found: found.group().replace("\xa0", " "), text)
        self._text = _BRACES.sub("$\ue000\\1\ue001", _quote_bare_names(text))
        self._places = places
        self._open: list[yaml.Node] = []
        self._values = self._characters = 0
        self.mistakes: dict[Place, str] = {}
        """What `read` found wrong and read past, so that one message can give it all."""

    def read(self) -> Any:
        path = self._places.path
        try:
            self._check_depth()
            root = yaml.compose(self._text, Loader=_Loader)
        except yaml.YAMLError as error:
            # The parser's own message quotes the line, which may hold a password.
            mark = getattr(error, "problem_mark", None)
            where = f"{path}, line {mark.line + 1}" if mark else str(path)
            problem = re.sub(
                r"(alias|handle) .*", r"\1", getattr(error, "problem", "it has a control character")
            )
            raise ConfigError(
                f"{where}: not valid YAML: {problem}. "
                "Indent with spaces, not tabs. Quote a value that starts with a symbol or has ': ' in it."
            ) from None
        if root is None:
            raise ConfigError(f"{path} is empty. It needs landing, warehouse and sources.")
        return self._value(root, ())

    def _check_depth(self) -> None:
        depth = 0
        for event in yaml.parse(self._text, Loader=_Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ConfigError(
                    f"{self._places.path} nests deeper than {MAX_DEPTH} levels. Check its brackets."
                )

    def _count(self, node: yaml.Node) -> None:
        if isinstance(node, yaml.ScalarNode):
            self._characters += node.end_mark.index - node.start_mark.index
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise ConfigError(
                f"{self._places.path}: its aliases expand to over {MAX_VALUES:,} values or "
                f"{MAX_CHARACTERS:,} characters. Use `defaults`."
            )

    def _value(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        self._count(node)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, place)
        if node in self._open:
            raise ConfigError(f"{self._line(node)}: an alias here refers to itself. Take the alias out.")
        if len(self._open) > MAX_ALIAS_DEPTH or len(place) > MAX_DEPTH:
            raise ConfigError(f"{self._line(node)}: aliases nest too deeply here. Use `defaults`.")
        self._open.append(node)
        try:
            if isinstance(node, yaml.MappingNode):
                return self._mapping(node, place)
            items = (self._value(item, (*place, str(i))) for i, item in enumerate(node.value))
            return [None if item is EMPTY else item for item in items]
        finally:
            self._open.pop()

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        lines = self._places.lines
        for key, value, rest in self._entries(node, place):
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"{self._line(key)}: a key must be text. Put quotes around it.")
            self._count(key)
            if key.tag.endswith(":merge"):
                for other in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode):
                        raise ConfigError(f"{self._line(key)}: << needs the alias of another mapping.")
                    merged = overlay(merged, self._value(other, place))
                continue
            name = _with_braces(key.value)
            here = (*place, name)
            first, lines[here] = lines.get(here), key.start_mark.line + 1
            if name in own:
                self._refuse(here, f"this key is already on line {first}. Keep one of the two")
            own[name] = self._value(value, here)
            if rest and name in _NAMES and not any(set(":=") & set(item.value) for item in rest):
                own[name] = [own[name], *(self._value(item, here) for item in rest)]
            elif rest:
                self._refuse(here, _CUT_BY_COMMA)
        return overlay(merged, own)

    def _entries(
        self, node: yaml.MappingNode, place: Place
    ) -> list[tuple[yaml.Node, yaml.Node, list[yaml.Node]]]:
        """Each key and value, with the rest of the value that commas parted from it, as in `{key: a, b}`."""
        entries: list[tuple[yaml.Node, yaml.Node, list[yaml.Node]]] = []
        options = node.flow_style and holds_options(place)
        for key, value in node.value:
            if options and entries and self._continues(entries[-1][:2], (key, value), place):
                self._values += 1
                self._count(key)
                entries[-1][2].append(key)
            else:
                entries.append((key, value, []))
        return entries

    def _continues(self, before: Pair, pair: Pair, place: Place) -> bool:
        (last_key, last_value), (key, value) = before, pair
        if not all(isinstance(node, yaml.ScalarNode) for node in (*before, *pair)) or not last_value.value:
            return False
        if not value.value and self._text.find(":", key.end_mark.index, value.end_mark.index) < 0:
            return True
        touches = key.start_mark.index == last_value.end_mark.index + 1
        return touches and is_secret((*place, last_key.value)) and key.value not in _KEYS

    def _scalar(self, node: yaml.ScalarNode, place: Place) -> Any:
        # Scalars stay text, so that a password of 0123 or a column named No survives. Each field converts.
        text = _with_braces(node.value)
        is_option = bool(place) and holds_options(place[:-1])
        if node.tag.endswith(":null"):
            return self._nothing(node, place) if is_option and not text else None
        if _TAG.match(self._text, node.start_mark.index) and "${" not in text:
            self._refuse(
                place, "YAML drops the first word of a value that starts with `!`. Put the value in quotes"
            )
        if place[:1] == ("executor_config",) and not node.style and "${" not in text:
            return self._typed(node, place)
        if table_option(place)[:1] in _SQL:
            self._check_clause(node, place)
            return int(text) if place[-1] == "slices" and text.isdecimal() and len(text) < 10 else text
        if is_secret(place) and not node.style and self._is_secret_cut(node, place[-1]):
            self._refuse(place, f"{_CUT_BY_COMMENT}; or, if that is a comment, put two blanks before it")
        if is_option and place[-1] in _LAZY and len(place) <= 3:
            return Template(text, self._places.name(place))
        if "${" in text:
            try:
                text = Template(text, self._places.name(place)).get()
            except ConfigError as error:
                self.mistakes.setdefault(place, str(error))
        return text.lower() if _WORDS & set(place[-1:]) and place[0] != "executor_config" else text

    def _nothing(self, node: yaml.ScalarNode, place: Place) -> object:
        if self._text.startswith("&", node.start_mark.index) and is_secret(place):
            self._refuse(
                place, "YAML takes a value that starts with `&` for an anchor. Put the value in quotes"
            )
        # An empty `enabled` is refused, because its default would lift a hold.
        return None if place[-1] == "enabled" else EMPTY

    def _typed(self, node: yaml.ScalarNode, place: Place) -> Any:
        """A number, a truth value or text, as YAML has it."""
        try:
            # YAML reads 1:2:3 as a number in base 60, in a time that grows with the square of its length.
            return node.value if len(node.value) > 100 else yaml.safe_load(node.value)
        except (yaml.YAMLError, ValueError):
            self._refuse(place, "YAML cannot read this value. Correct it, or put it in quotes if it is text")
            return None

    def _check_clause(self, node: yaml.ScalarNode, place: Place) -> None:
        clause = node.value
        if not node.style:
            comment = _COMMENT.match(self._text, node.end_mark.index)
            if comment and clauses.is_cut_by(comment[2], clause):
                self._refuse(place, _CUT_BY_COMMENT)
            elif self._text.startswith(",", node.end_mark.index) and clauses.is_open(clause):
                self._refuse(place, _CUT_BY_COMMA)
        if node.style != "|" and "--" in clause and clauses.loses_a_line(clause, self._later_lines(node)):
            self._refuse(place, _FOLDED)

    def _later_lines(self, node: yaml.ScalarNode) -> list[str]:
        """The lines of a scalar after its first, each as it stands in the value."""
        typed = self._text[node.start_mark.index : node.end_mark.index]
        if node.style == "'":
            return _LINE_BREAK.split(typed[:-1].replace("''", "'"))[1:]
        if node.style != '"':
            return _LINE_BREAK.split(typed)[1:]
        # A backslash at the end of a line escapes the line break.
        lines = [re.sub(r"(\\.)|\\$", r"\1", line) for line in _LINE_BREAK.split(typed[:-1])[1:]]
        return [yaml.load(f'"{line}"', _Loader) for line in lines if not line.lstrip().startswith('"')]

    def _is_secret_cut(self, node: yaml.ScalarNode, key: str) -> bool:
        comment = _COMMENT.match(self._text, node.end_mark.index)
        if not comment or comment[1] != " " or node.value.endswith("\ue001"):
            return False
        if key in ("password", "client_secret"):
            return bool(comment[2][1:2].strip())
        ends_in_login = re.fullmatch(r"[\w+]+://[^/:]*:[^/]*", node.value)
        return bool(re.match(r"#\S*@", comment[2]) or (ends_in_login and re.search(r"@\S+/", comment[2])))

    def _refuse(self, place: Place, problem: str) -> None:
        if place not in self.mistakes:
            self.mistakes[place] = f"{self._places.name(place)}: {problem}."

    def _line(self, node: yaml.Node) -> str:
        return f"{self._places.path}, line {node.start_mark.line + 1}"


def _with_braces(text: str) -> str:
    return _HIDDEN_BRACES.sub(r"${\1}", text)


def _quote_bare_names(text: str) -> str:
    """People paste `[dbo].[Order Details]:` as a key, where YAML would see the start of a list."""
    return _BRACKETED_KEY.sub(lambda found: found[1] + "'" + found[2].replace("'", "''") + "'", text)

"""The text of sync.yaml as YAML nodes, which know where they stand."""

import re
from typing import NamedTuple

import yaml

from sync_assets.config.values import MAX_DEPTH
from sync_assets.errors import ConfigError

# libyaml is far quicker than the YAML parsers written in Python, and they refuse a tab after a key or a value.
Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

# Inside {...} YAML would read the braces of ${NAME} as its own, so they pass the parser as other characters.
_BRACES = re.compile(r"\$\{(\w+)\}")
_HIDDEN_BRACES = re.compile("\\$\ue000(\\w+)\ue001")
# Text that was pasted from a web page has no-break spaces in its indentation and after its keys.
_LAYOUT = re.compile(r"^[ \xa0]*(?:[\w.]+:[ \xa0]*)?", re.MULTILINE)
_NAME_PART = r"""(?:\[(?:[^\]\n]|\]\])+\]|"[^"\n]+"|\w+)"""
_BRACKETED_KEY = re.compile(
    rf"""^([ ]+)(?=\[|"[^"\n]+"\.)({_NAME_PART}(?:\.{_NAME_PART})?)(?=[ ]*:(?:\s|$))""", re.MULTILINE
)


class Parsed(NamedTuple):
    text: str
    """What the nodes' marks point into. It has the file's lines, but a table's name may have gained quotes."""
    root: yaml.Node


def parse(text: str, origin: str) -> Parsed:
    text = _LAYOUT.sub(lambda found: found.group().replace("\xa0", " "), text)
    text = _BRACES.sub("$\ue000\\1\ue001", _quote_bare_names(text))
    try:
        _check_depth(text, origin)
        root = yaml.compose(text, Loader=Loader)
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = re.sub(r"(alias|handle) .*", r"\1", getattr(error, "problem", "it has a control character"))
        raise ConfigError(
            f"{where}: not valid YAML: {problem}. "
            "Indent with spaces, not tabs. Quote a value that starts with a symbol or has ': ' in it."
        ) from None
    if root is None:
        raise ConfigError(f"{origin} is empty. It needs landing, warehouse and sources.")
    return Parsed(text, root)


def text_of(node: yaml.ScalarNode) -> str:
    return _HIDDEN_BRACES.sub(r"${\1}", node.value)


def _check_depth(text: str, origin: str) -> None:
    """Composing recurses in C, where deep nesting would end the process."""
    depth = 0
    for event in yaml.parse(text, Loader=Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ConfigError(f"{origin} nests deeper than {MAX_DEPTH} levels. Check its brackets.")


def _quote_bare_names(text: str) -> str:
    """People paste `[dbo].[Order Details]:` as a key, where YAML would see the start of a list."""
    return _BRACKETED_KEY.sub(lambda found: found[1] + "'" + found[2].replace("'", "''") + "'", text)

"""Inserting tables into the text of sync.yaml.

The parser says where they go, and the rest of the text is not touched. A library that loads and dumps YAML, even
one that keeps comments, would change the indentation, the line ends and how null and true are written.
"""

import re
from collections.abc import Sequence

import yaml

from sync_assets.config.syntax import Loader, parse, text_of
from sync_assets.config.table_lines import Line

_LINE_BREAK = re.compile(r"\r\n?|\n")
_NOTHING = re.compile(r"\s*(?:\{ *\}|~|null|Null|NULL)?\Z")


def with_tables(text: str, origin: str, source_name: str, tables: Sequence[Line]) -> str | None:
    """The text with these lines under the source's `tables`. None if a merge (<<) brings the source in."""
    document = _Document(text, origin)
    _, sources = _entry(document.root, "sources")
    name, source = _entry(sources, source_name)
    if name is None or not isinstance(source, yaml.MappingNode):
        return None
    key, listed = _entry(source, "tables")
    if key is None or listed is None:
        added = document.extended(source, [Line("tables: {}" if source.flow_style else "tables:")])
        return with_tables(added, origin, source_name, tables)
    if isinstance(listed, yaml.MappingNode) and not document.fits_a_block(listed, source):
        return document.extended(listed, tables)
    start, end = document.span_of_nothing(key, listed)
    if source.flow_style:
        return with_tables(f"{text[:start]} {{}}{text[end:]}", origin, source_name, tables)
    step = key.start_mark.column - name.start_mark.column
    return _lines_after(
        text[:start] + text[end:], start, key.start_mark.column + step, list(map(str, tables))
    )


def _entry(mapping: yaml.Node | None, name: str) -> tuple[yaml.Node, yaml.Node] | tuple[None, None]:
    for key, value in mapping.value if isinstance(mapping, yaml.MappingNode) else ():
        if text_of(key) == name:
            return key, value
    return None, None


class _Document:
    def __init__(self, text: str, origin: str) -> None:
        self._text = text
        self._parsed, self.root = parse(text, origin)

    def fits_a_block(self, mapping: yaml.MappingNode, parent: yaml.MappingNode) -> bool:
        """Whether the mapping is a `{}` that can give way to lines below its key."""
        on_one_line = mapping.start_mark.line == mapping.end_mark.line
        return not mapping.value and on_one_line and not parent.flow_style

    def span_of_nothing(self, key: yaml.Node, value: yaml.Node) -> tuple[int, int]:
        """Where the key's `null` or `{}` stands, if it has one. An anchor before it stays."""
        after_key, end = self._index(key.end_mark.index), self._index(value.end_mark.index)
        found = _NOTHING.search(self._text, after_key, end)
        return found.span() if found else (end, end)

    def extended(self, mapping: yaml.MappingNode, lines: Sequence[Line]) -> str:
        """The text with more entries in this mapping."""
        if mapping.flow_style:
            return self._extended_in_braces(mapping, lines)
        first_key = mapping.value[0][0].start_mark
        last = self._last_token_before(mapping.end_mark.index)
        end = self._index(last.end_mark.index)
        if isinstance(last, yaml.ScalarToken) and last.style in ("|", ">") and last.end_mark.column:
            # The file ends within this text, and a line break after it would become part of it.
            end = self._index(first_key.index) - first_key.column
            return _lines_after(self._text, end, first_key.column, list(map(str, lines)), pass_comments=False)
        return _lines_after(self._text, end, first_key.column, list(map(str, lines)))

    def _extended_in_braces(self, mapping: yaml.MappingNode, lines: Sequence[Line]) -> str:
        text, newline = self._text, _newline(self._text)
        last = self._last_token_before(mapping.end_mark.index - 1)
        end, brace = self._index(last.end_mark.index), self._index(mapping.end_mark.index) - 1
        comma = ","
        if isinstance(last, yaml.FlowMappingStartToken | yaml.FlowEntryToken):
            comma = ""
        elif isinstance(last, yaml.ValueToken):
            comma = " ,"
        entries = [f"{line.entry},{line.comment}" for line in lines]
        brace_line = _LINE_BREAK.split(text[:brace])[-1]
        margin = len(brace_line) - len(brace_line.lstrip())
        if brace_line.strip():
            # Each entry needs a line of its own for its comment, so the brace moves down.
            text = text[:brace].rstrip(" ") + newline + " " * margin + text[brace:]
        return _lines_after(text[:end] + comma + text[end:], end, margin + 2, entries)

    def _last_token_before(self, index: int) -> yaml.Token:
        """A mapping's own end lies past the comments after it, and an alias has the marks of its anchor."""
        tokens = yaml.scan(self._parsed, Loader=Loader)
        last: yaml.Token = [t for t in tokens if t.start_mark.index < t.end_mark.index <= index][-1]
        return last

    def _index(self, parsed_index: int) -> int:
        """The index in the file's text. Quotes that the parser was given stand at the start of a line."""
        number = self._parsed.count("\n", 0, parsed_index)
        to_line_end = len(self._parsed[parsed_index:].partition("\n")[0])
        lines = self._text.split("\n")
        line_start = sum(len(line) + 1 for line in lines[:number])
        return line_start + max(0, len(lines[number]) - to_line_end)


def _lines_after(text: str, index: int, indent: int, lines: Sequence[str], pass_comments: bool = True) -> str:
    """Insert after the line that holds `index`, and after the comments below it that are indented as deep."""
    newline = _newline(text)
    added = "".join(f"{newline}{' ' * indent}{line}" for line in lines)
    if text[:index].endswith(("\n", "\r")):
        index -= 2 if text.endswith("\r\n", 0, index) else 1
    comments = rf"(?:(?:\r\n?|\n) {{{indent},}}#[^\r\n]*)*" if pass_comments else ""
    passed = re.match(rf"[^\r\n]*{comments}", text[index:])
    end = index + (passed.end() if passed else 0)
    return text[:end] + added + text[end:]


def _newline(text: str) -> str:
    found = _LINE_BREAK.search(text)
    return found.group() if found else "\n"

"""Redshift SQL as a list of tokens. A rewrite needs no full parse, which keeps each statement cheap."""

import re
import string
from collections.abc import Sequence

_TOKEN = re.compile(
    r"""
      \s+ | --[^\n]* | /\*.*?\*/
    | ( [eE]?'(?:[^'\\]++|\\.|'')*+'
      | "(?:[^"]++|"")*+"
      | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?
      | \$\$.*?\$\$
      | [\w$]+
      | ::
      | (?:(?!--|/\*)[-+*/<>=~!@\#%^&|?])+
      | .
      )
    """,
    re.VERBOSE | re.DOTALL,
)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Refusal(Exception):
    """Redshift would not run this, or the stand-in cannot tell what Redshift would do."""

    def __init__(self, message: str, code: str = "0A000") -> None:
        super().__init__(message)
        self.code = code


def tokenize(sql: str) -> list[str]:
    """Everything but string literals and IAM's users is lowercased, as Redshift does even to quoted names."""
    return [
        token if token[-1] in "'$" or token.startswith(('"IAM:', '"IAMR:')) else token.translate(_ASCII_LOWER)
        for token in _TOKEN.findall(sql)
        if token
    ]


def render(tokens: Sequence[str]) -> str:
    pieces = []
    previous = "("
    for token in tokens:
        pieces.append(token if previous in ("(", ".") or token in (")", ",", ".") else f" {token}")
        previous = token
    return "".join(pieces)


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def unquote(token: str) -> str:
    if token[0] == '"':
        return token[1:-1].replace('""', '"')
    return re.sub(r"\\(.)|'(')", r"\1\2", token[1:-1]) if token[0] == "'" else token


def split(tokens: Sequence[str]) -> list[list[str]]:
    """Split at the commas outside parentheses."""
    parts: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if token == "," and depth == 0:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


class Reader:
    """A position in a list of tokens."""

    def __init__(self, tokens: Sequence[str], at: int = 0) -> None:
        self.tokens = tokens
        self.at = at

    def peek(self) -> str:
        return self.tokens[self.at] if self.at < len(self.tokens) else ""

    def take(self) -> str:
        if not (token := self.peek()):
            raise self.syntax_error()
        self.at += 1
        return token

    def accept(self, *phrases: str) -> str:
        """Pass the first of these phrases that comes next, and give it, or else an empty string."""
        for phrase in phrases:
            words = phrase.split()
            if list(self.tokens[self.at : self.at + len(words)]) == words:
                self.at += len(words)
                return phrase
        return ""

    def expect(self, *phrases: str) -> str:
        if not (phrase := self.accept(*phrases)):
            raise self.syntax_error()
        return phrase

    def name(self) -> str:
        """A name with its qualifiers."""
        name = self.take()
        while self.accept("."):
            name += "." + self.take()
        return name

    def group(self) -> list[str]:
        """What the next pair of parentheses holds."""
        self.expect("(")
        start, depth = self.at, 1
        while depth:
            token = self.take()
            depth += (token == "(") - (token == ")")
        return list(self.tokens[start : self.at - 1])

    def names(self) -> list[str]:
        return [render(part) for part in split(self.group())]

    def rest(self) -> list[str]:
        start, self.at = self.at, len(self.tokens)
        return list(self.tokens[start:])

    def finish(self) -> None:
        if self.peek():
            raise self.syntax_error()

    def syntax_error(self) -> Refusal:
        place = f'or near "{self.peek()}"' if self.peek() else "end of input"
        return Refusal(f"syntax error at {place}", "42601")

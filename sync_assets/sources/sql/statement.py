"""SQL text and its bound values, kept apart so that nothing ever searches the text for placeholders."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Param:
    """A bound value. It is text that the SQL casts: drivers drop the zone of a time, or widen its type."""

    value: str


class Sql:
    def __init__(self, *parts: "str | Param | Sql") -> None:
        self.parts: tuple[str | Param, ...] = tuple(
            piece for part in parts for piece in (part.parts if isinstance(part, Sql) else (part,))
        )

    @property
    def values(self) -> list[str]:
        return [part.value for part in self.parts if isinstance(part, Param)]

    def render(self, placeholder: Callable[[str], str]) -> str:
        return "".join(placeholder(part.value) if isinstance(part, Param) else part for part in self.parts)

    def __str__(self) -> str:
        return self.render(lambda value: "'" + value.replace("'", "''") + "'")


def joined(separator: str, parts: Iterable[Sql | str]) -> Sql:
    return Sql(*[piece for part in parts for piece in (separator, part)][1:])


def any_of(conditions: Iterable[Sql | str]) -> Sql:
    return Sql("(", joined(" OR ", conditions), ")")


def all_of(conditions: Iterable[Sql | str]) -> Sql:
    return Sql("(", joined(" AND ", conditions), ")")


def users_clause(clause: str) -> Sql:
    """The user's SQL in parentheses.

    The line break ends a trailing comment, which would otherwise take the parenthesis with it.
    """
    return Sql("(", clause.strip(), "\n)" if "--" in clause else ")")

"""Which of a table's time columns is stamped on every change, going by its name."""

import re
from collections.abc import Iterable

from sync_assets.model.names import snake_case
from sync_assets.sources.sql.catalog import SourceColumn

# Letters only, because not every source parts the words of a name: ModifiedDate may be modifieddate.
_UPDATED = r"modif(?:ied|ication|y)?|updat(?:ed?)?|updt?|mod|mtime"
_CHANGED = r"chang(?:ed?)|chg|edit(?:ed)?|write|written"
_FILLER = (
    r"last|lst|latest|datetime|date|timestamp|time|stamp|tstamp|dttm|dtm|dts|dt|tm|ts|tz|at|on|of|when"
    r"|utc|gmt|local|row|record|rec|system|sys|db|audit|meta|etl"
)


def likely_cursors(table_name: str, columns: Iterable[SourceColumn]) -> list[SourceColumn]:
    """The time columns whose names speak of a change to the row as a whole, the likeliest first.

    `password_changed_at` is not one: a window over it would miss every other change.
    """
    words = [re.escape(word) for word in snake_case(table_name).split("_") if word]
    # The table's own name adds nothing to a column's, as in orders.order_updated_at.
    singular = [re.sub(r"ies$", "y", word) for word in words] + [re.sub(r"e?s$", "", word) for word in words]
    filler = "|".join([_FILLER, *(f"{word}e?" for word in dict.fromkeys(words + singular) if word)])
    ranked = []
    for column in columns:
        name = snake_case(column.name).replace("_", "")
        found = re.fullmatch(rf"(?:{filler}){{0,4}}(?:({_UPDATED})|{_CHANGED})(?:{filler}){{0,4}}", name)
        if column.tick and found:
            ranked.append(((column.tick == "day", column.nullable, not found[1]), column))
    return [column for _, column in sorted(ranked, key=lambda pair: pair[0])]

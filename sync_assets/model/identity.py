"""Whose rows a log holds, and where they go."""

from typing import Literal

from sync_assets.model.value import Value


class Identity(Value):
    """The settings that give a stored `complete_until` its meaning. Only a full run may change them."""

    table: str
    """The source's table or endpoint, in snake_case."""
    timezone: str = "UTC"
    cursor: str | None = None
    key: tuple[str, ...] = ()
    where: str | None = None


class Origin(Value):
    """The database or API account that a reading came from. It holds no secret."""

    address: str
    """As sync.yaml gives it: `host:port/database`, or an API's URL."""
    database_id: str
    """What the server calls this database. Its replicas share it, and so may a restored copy."""
    server_id: str | None = None
    """Equal whenever two addresses lead to one running server."""
    table: str | None = None
    """The table that the listed name stands for, with its schema, as the catalog spells it."""


class Restriction(Value):
    """Something that makes a source show this user less than it holds."""

    kind: Literal["row_security", "masking"]
    on: str
    """The table whose rows are filtered, or the column that is masked."""
    remedy: str
    """A sentence that says how to lift it."""

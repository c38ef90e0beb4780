"""The last guard of a hold."""

from collections.abc import Mapping

from sync_assets.defs.specs.names import AUTOMATION_CONDITION_TAG
from sync_assets.errors import ConfigError
from sync_assets.settings import TableConfig


def require_no_hold(table: TableConfig, tags: Mapping[str, str]) -> None:
    """Refuse a run that an automation condition launched for a held table.

    A held table loses the condition that its translator gave it, but a host can add one to the built asset.
    """
    if table.hold and AUTOMATION_CONDITION_TAG in tags:
        raise ConfigError(
            f"An automation condition launched {table}, but {table.hold}. Set the condition in the translator, "
            "where a hold removes it."
        )

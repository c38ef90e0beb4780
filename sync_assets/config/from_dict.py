"""A config that is given as a dict, as the values that sync.yaml would give."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from sync_assets.config.key_paths import KeyPath, Locations
from sync_assets.config.mistakes import Mistakes
from sync_assets.config.values import MAX_DEPTH, empty_value, text_value
from sync_assets.errors import ConfigError
from sync_assets.settings.fields import EMPTY


def read_dict(given: Mapping[str, Any], locations: Locations, mistakes: Mistakes) -> Any:
    """A copy of the dict for `Config` to validate."""

    def copy(value: object, keys: KeyPath) -> Any:
        if len(keys) > MAX_DEPTH:
            raise ConfigError(
                f"{locations.origin} nests deeper than {MAX_DEPTH} levels. Does it hold itself?"
            )
        locations.lines[keys] = 0
        if isinstance(value, Mapping):
            return {str(key): copy(item, (*keys, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            items = (copy(item, (*keys, str(i))) for i, item in enumerate(value))
            return [None if item is EMPTY else item for item in items]
        if value is None:
            # A YAML library gives None for `unfit_values: null`, which names a policy.
            return None if keys[-1] == "unfit_values" else empty_value(keys)
        if name := getattr(value, "env_var_name", None):
            # Dagster's EnvVar is a str, and would pass for the value of the variable that it names.
            value = f"${{{name}}}"
        if isinstance(value, str):
            return text_value(value, keys, locations, mistakes)
        if (
            isinstance(value, int | float | date)
            and not isinstance(value, bool)
            and keys[0] != "executor_config"
        ):
            return text_value(str(value), keys, locations, mistakes)
        return value

    return copy(given, ())

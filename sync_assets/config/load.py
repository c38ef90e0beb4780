"""Loading a config from sync.yaml or from a dict."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sync_assets.config.files import config_path, read_text
from sync_assets.config.from_dict import read_dict
from sync_assets.config.from_yaml import read_yaml
from sync_assets.config.key_paths import Locations
from sync_assets.config.mistakes import Mistakes
from sync_assets.config.project import Config


def load_config(given: str | os.PathLike[str] | Mapping[str, Any] | None = None) -> Config:
    """The validated config in a file or a dict; by default, in the file that `config_path` finds.

    One ConfigError gives all of its mistakes.
    """
    if isinstance(given, Mapping):
        return _validated(partial(read_dict, given), "the config dict")
    path = config_path() if given is None else Path(given).expanduser()
    return load_text(read_text(path), path)


def load_text(text: str, path: Path) -> Config:
    """The config that the file at `path` would give if it held this text."""
    return _validated(partial(read_yaml, text), os.path.normpath(path))


def _validated(read: Callable[[Locations, Mistakes], Any], origin: str) -> Config:
    locations = Locations(origin)
    mistakes = Mistakes(locations)
    try:
        config = Config.model_validate(read(locations, mistakes))
        if not mistakes:
            return config
    except ValidationError as error:
        mistakes.add_invalid(error.errors())
    raise mistakes.error()

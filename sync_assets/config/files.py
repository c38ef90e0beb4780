"""Finding sync.yaml, and reading and rewriting it in the encoding in which it was saved."""

import json
import os
from pathlib import Path

from sync_assets.errors import ConfigError

MAX_BYTES = 2**20


def config_path() -> Path:
    """The file that SYNC_CONFIG names, else sync.yaml in the working folder."""
    return Path(os.environ.get("SYNC_CONFIG") or "sync.yaml").expanduser()


def read_text(path: Path) -> str:
    """A small text file, as an editor or PowerShell saved it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise ConfigError(
            f"There is no {path}. Run from the folder that holds sync.yaml, or set SYNC_CONFIG to the file. "
            "`sync-assets init` starts a new project."
        ) from None
    except OSError as error:
        raise ConfigError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path} is over 1 MiB. Split it across code locations.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None

"""Finding sync.yaml, and reading and rewriting it in the encoding in which it was saved."""

import codecs
import json
import os
import shutil
import tempfile
from contextlib import suppress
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


def replace_text(path: Path, text: str) -> None:
    """Replace a file's text in one step. Its encoding, owner and mode stay, and so does a link to it."""
    real = path.resolve()
    if not os.access(real, os.W_OK):
        raise ConfigError(f"{path} is read-only, and was not changed. Check its permissions.")
    try:
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=f".{real.name}.") as folder:
            draft = Path(folder, real.name)
            with draft.open("wb") as file:
                file.write(_encoded_like(real.read_bytes(), text))
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(real, draft)
            with suppress(PermissionError):
                shutil.chown(draft, real.stat().st_uid, real.stat().st_gid)
            draft.replace(real)
    except OSError as error:
        raise ConfigError(
            f"Cannot replace {path}: {error.strerror}. It was not changed. Check that its folder can be written to."
        ) from None


def _encoded_like(original: bytes, text: str) -> bytes:
    # Python's utf-16 reads either byte order, but writes only the machine's own.
    if original.startswith(codecs.BOM_UTF16_BE):
        return codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    return text.encode(json.detect_encoding(original))

"""sync-assets init"""

import os
import re
import shlex
import textwrap
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path

import click

from sync_assets.cli.new_project import project_files
from sync_assets.config.files import config_path
from sync_assets.config.load import load_text
from sync_assets.config.starter import STARTER_SOURCE
from sync_assets.errors import ConfigError
from sync_assets.settings.fields import format_duration

# A new repository may have these already, and the project works with them as they are.
_MAY_EXIST = (".env", ".gitignore")
# Hidden files, a repository's first files, the wheel, a virtual environment and a local stack.
_HARMLESS_NAMES = (".*", "README*", "LICENSE*", "*.whl")
_HARMLESS_FOLDERS = ("pyvenv.cfg", "stack.json")


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a new project into an empty folder; by default, the current one."""
    files = project_files(folder, datetime.now(UTC))
    try:
        _require_empty(folder)
        kept = [name for name in _MAY_EXIST if os.path.lexists(folder / name)]
        _write(folder, {name: text for name, text in files.items() if name not in kept})
    except OSError as error:
        raise ConfigError(
            f"Cannot write {error.filename or folder}: {error.strerror}. Choose another folder."
        ) from None
    click.echo(_summary(folder, kept))
    click.echo(_next_steps(folder, files["sync.yaml"]))


def _require_empty(folder: Path) -> None:
    found = (
        sorted(path.name for path in folder.iterdir() if not _is_harmless(path)) if folder.exists() else []
    )
    if found:
        shown = ", ".join(found[:3]) + (" and more" if found[3:] else "")
        raise ConfigError(
            f"{folder.resolve()} is not empty: it holds {shown}. Nothing was written. Name a new folder, as in "
            "`sync-assets init my-project`. To add tables to a Dagster project that you have, run "
            "`dg scaffold defs sync_assets.SyncComponent NAME` in it."
        )


def _is_harmless(path: Path) -> bool:
    return any(map(path.match, _HARMLESS_NAMES)) or any((path / name).is_file() for name in _HARMLESS_FOLDERS)


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600 if name == ".env" else 0o666, exist_ok=False)
        path.write_text(text, encoding="utf-8")


def _summary(folder: Path, kept: Collection[str]) -> str:
    lines = [
        f"Wrote a project in {folder.resolve()}:",
        "  sync.yaml     what to sync, and where to",
        "  .env          addresses and passwords",
        "  dagster.yaml  Dagster's own settings",
        "  pipeline/     the Dagster code; your own assets go in pipeline/defs/",
    ]
    if ".env" in kept:
        lines.append("Your .env was kept as it is.")
    if ".gitignore" in kept:
        lines.append("Your .gitignore was kept as it is. Check that it lists .env.")
    return "\n".join(lines)


def _next_steps(folder: Path, starter: str) -> str:
    source = load_text(starter, folder / "sync.yaml").sources[STARTER_SOURCE]
    every = format_duration(source.every)
    lines = ["", "First:"]
    if unset := [name for name in re.findall(r": \$\{(\w+)\}", starter) if not os.environ.get(name)]:
        lines.append("  In .env, fill in these variables, and take away the # before each:")
        lines += textwrap.wrap(", ".join(unset), 100, initial_indent="    ", subsequent_indent="    ")
    lines.append("  In sync.yaml, set `timezone` if the database server does not run in UTC.")
    lines += ["", "Then type this, with a schema of your database in place of SCHEMA:"]
    if folder.resolve() != Path.cwd():
        lines.append(f"  cd {shlex.quote(str(folder))}")
    if (folder / config_path()).resolve() != (folder / "sync.yaml").resolve():
        lines.append(f"  unset SYNC_CONFIG  # it names {config_path()}, which would be read instead")
    lines += [
        f"  sync-assets discover {STARTER_SOURCE} 'SCHEMA.*' --write",
        "  sync-assets run",
        "",
        f"The tables arrive in Redshift's schema {STARTER_SOURCE}.",
        f"Time is cut into partitions of {every}, and a run reads up to the end of the last one that is over.",
        "Rows that were written since come with a later run, or at once with `sync-assets run --full`.",
        f"`dg dev` opens Dagster's UI, and starts a run every {every}.",
        "If something fails, `sync-assets doctor` names the cause.",
    ]
    return "\n".join(lines)

"""The code locations that Dagster's own commands would load here, by the files that those read."""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from sync_assets.config.files import read_text
from sync_assets.errors import ConfigError

STANDALONE_MODULE = "sync_assets.definitions"


@dataclass(frozen=True)
class Location:
    """A Python module or file that holds Dagster definitions."""

    folder: Path
    """The folder in which it is loaded."""
    module: str | None = None
    file: Path | None = None
    attribute: str | None = None
    is_defs_folder: bool = False
    """Whether it is a dg project that has no module of definitions, only a folder of them."""

    def __str__(self) -> str:
        return str(self.module or self.file or self.folder)

    def mentions_us(self) -> bool:
        """Whether its source names this package anywhere. It is for a location that cannot be imported."""
        if self.is_defs_folder:
            return True
        files = [self.file] if self.file else []
        if self.module and (spec := find_spec(self.module.partition(".")[0])):
            files += [Path(spec.origin)] if spec.origin else []
            for folder in map(Path, spec.submodule_search_locations or ()):
                files += [*folder.rglob("*.py"), *folder.rglob("defs.yaml")]
        return any(file.is_file() and b"sync_assets" in file.read_bytes() for file in files)


def find_locations(config_file: Path | None) -> list[Location]:
    """The locations that the environment names, or those of the projects around this folder and `config_file`."""
    here = Path.cwd()
    if named := list(_in_environment(here)):
        return named
    found = _nearest(here)
    if config_file:
        found += _nearest(config_file.absolute().parent)
    return list(dict.fromkeys(found))


def _nearest(start: Path) -> list[Location]:
    for folder in (start, *start.parents):
        if found := _in_folder(folder):
            return found
    return []


def _in_environment(here: Path) -> Iterator[Location]:
    folder = here / os.environ.get("DAGSTER_WORKING_DIRECTORY", "")
    for module in os.environ.get("DAGSTER_MODULE_NAME", "").split():
        yield Location(folder, module=module)
    if file := os.environ.get("DAGSTER_PYTHON_FILE"):
        yield Location(folder, file=here / file)


def _in_folder(folder: Path) -> list[Location]:
    readers = {"pyproject.toml": _in_pyproject, "dg.toml": _in_dg_toml, "workspace.yaml": _in_workspace}
    found: list[Location] = []
    for name, read in readers.items():
        if not os.path.isfile(folder / name):
            continue
        try:
            found += read(read_text(folder / name), folder)
        except (tomllib.TOMLDecodeError, yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
            raise ConfigError(
                f"Cannot tell from {folder / name} where the Dagster definitions are ({type(error).__name__}: "
                f"{error}). Correct the file, or name their module in DAGSTER_MODULE_NAME."
            ) from None
    # A project that is started with `dagster dev -f definitions.py` has none of those files.
    file = folder / "definitions.py"
    is_loose = not found and os.path.isfile(file) and not os.path.isfile(folder / "__init__.py")
    if is_loose and b"sync_assets" in file.read_bytes():
        found.append(Location(folder, file=file))
    return found


def _in_pyproject(text: str, folder: Path) -> Iterator[Location]:
    tools = tomllib.loads(text).get("tool", {})
    dagster = tools.get("dagster", {})
    if "module_name" in dagster:
        yield Location(folder, module=dagster["module_name"])
    for module in dagster.get("modules", []):
        yield Location(folder, module=module["name"])
    yield from _in_dg_settings(tools.get("dg", {}), folder)


def _in_dg_toml(text: str, folder: Path) -> Iterator[Location]:
    return _in_dg_settings(tomllib.loads(text), folder)


def _in_dg_settings(settings: dict[str, Any], folder: Path) -> Iterator[Location]:
    project = settings.get("project")
    if not project:
        return
    if project.get("autoload_defs"):
        yield Location(folder, is_defs_folder=True)
    else:
        default = f"{project['root_module']}.definitions"
        yield Location(folder, module=project.get("code_location_target_module", default))


def _in_workspace(text: str, folder: Path) -> Iterator[Location]:
    """A gRPC server is left out, and so is a location that has a Python of its own: neither can be imported."""
    document = yaml.safe_load(text) or {}
    for entry in document.get("load_from") or []:
        for kind, key in (
            ("python_module", "module_name"),
            ("python_package", "package_name"),
            ("python_file", "relative_path"),
        ):
            if kind not in entry:
                continue
            options = {key: entry[kind]} if isinstance(entry[kind], str) else entry[kind]
            if options.get("executable_path"):
                continue
            working, attribute = folder / options.get("working_directory", ""), options.get("attribute")
            if kind == "python_file":
                yield Location(working, file=folder / options[key], attribute=attribute)
            else:
                yield Location(working, module=options[key], attribute=attribute)

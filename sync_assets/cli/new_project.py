"""The files of a new project."""

import json
import shlex
from datetime import datetime
from importlib.metadata import distribution
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from sync_assets.config.schema import SCHEMA_FILE, schema_text
from sync_assets.config.starter import starter_config

_OWN_RUNS = """\
# max_runtime_seconds below also ends long runs of your own assets. Give their jobs the tag dagster/max_runtime.
"""


def project_files(folder: Path, now: datetime) -> dict[str, str]:
    """The text of each file, by its path within the folder."""
    requirement = requirement_of(distribution("sync-assets").read_text("direct_url.json"))
    listed = (
        f"{json.dumps(requirement)},"
        if requirement
        else '# Add it as "sync-assets @ URL", by its wheel or git URL.'
    )
    instance = files("sync_assets").joinpath("local/dagster.yaml").read_text(encoding="utf-8")
    return {
        "sync.yaml": f"# yaml-language-server: $schema={SCHEMA_FILE}\n{starter_config(now)}",
        SCHEMA_FILE: schema_text(),
        ".env": _filled("env", folder=shlex.quote(str(folder.resolve()))),
        ".gitignore": _filled("gitignore"),
        "dagster.yaml": _OWN_RUNS + instance,
        "pyproject.toml": _filled("pyproject.toml", requirement=listed),
        "pipeline/__init__.py": "",
        "pipeline/definitions.py": _filled("definitions.py"),
        "pipeline/defs/__init__.py": _filled("defs.py"),
        "pipeline/defs/sync/defs.yaml": _filled("defs.yaml"),
    }


def requirement_of(direct_url: str | None) -> str | None:
    """The requirement that installs sync-assets again, from an installer's record of where it came from (PEP 610)."""
    if not direct_url:
        return None
    origin = json.loads(direct_url)
    url = _without_login(origin["url"])
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    extra = "[mssql]" if find_spec("mssql_python") else ""
    return f"sync-assets{extra} @ {url}"


def _without_login(url: str) -> str:
    """A token may stand in the login or in the query. The user `git` of an SSH address is no secret."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    return f"{parts.scheme}://{'git@' if login == 'git' else ''}{host}{parts.path}"


def _filled(name: str, **values: str) -> str:
    template = files(__package__).joinpath(f"project_template/{name}.template")
    return Template(template.read_text(encoding="utf-8")).substitute(values)

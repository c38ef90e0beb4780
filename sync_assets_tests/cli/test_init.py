"""From an empty folder to a first table."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from dotenv import dotenv_values
from hatchling.builders.wheel import WheelBuilder

from sync_assets.cli.main import cli
from sync_assets.cli.new_project import requirement_of

ROOT = Path(__file__).parents[2]


def init(folder, **env):
    result = CliRunner().invoke(cli, ["init", str(folder)], env=env, catch_exceptions=False)
    return result.exit_code, result.output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def unpacked_wheel(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    return tmp_path / "site"


def test_the_printed_commands_load_a_table_from_the_wheel_and_dagster_finds_the_project(
    world, tmp_path, unpacked_wheel
):
    """The variables come from .env alone, filled in as its comments say."""
    world.put(1, "a", 5)
    world.source("ALTER TABLE items RENAME stamp TO updated_at")
    project = tmp_path / "my project"
    project.mkdir()
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SYNC_", "SOURCE_", "REDSHIFT_"))
    }
    env |= {"PYTHONPATH": os.pathsep.join([str(unpacked_wheel), env["PYTHONPATH"]])}
    del env["DAGSTER_HOME"]

    def shell(command):
        program, *arguments = shlex.split(command)
        done = subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            cwd=project,
            env=env,
            text=True,
            capture_output=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    printed = shell("sync-assets init")
    dot_env = (project / ".env").read_text().replace("#DAGSTER_HOME", "DAGSTER_HOME")
    for name in re.findall(r"\b[A-Z]+_[A-Z_]+", printed):
        dot_env = re.sub(f"(?m)^#{name}=.*", f"{name}='{world.env[name]}'", dot_env)
    (project / ".env").write_text(dot_env)
    discover, run = re.findall(r"(?m)^  (sync-assets .*)", printed)
    shell(discover.replace("SCHEMA", world.name))
    assert "initial" in shell(run)

    assert world.target(f"SELECT id, name FROM app.{world.name}_items") == [(1, "a")]
    schema = re.match(r"# yaml-language-server: \$schema=(.*)", (project / "sync.yaml").read_text())[1]
    assert (project / schema).read_text() == (unpacked_wheel / "sync_assets/config" / schema).read_text()

    example = re.findall(r"(?m)^    (.*)", (project / "pipeline/defs/__init__.py").read_text())
    own = "\n".join(example).replace("sales_customer", f"{world.name}_items")
    (project / "pipeline/defs/report.py").write_text(own)
    table = f"app/{world.name}_items"
    assets = json.loads(shell("dg list defs --json"))["assets"]
    assert {asset["asset_key"]: asset["dependency_keys"] for asset in assets} == {
        f"s3/{table}": [],
        f"redshift/{table}": [f"s3/{table}"],
        "customer_report": [f"redshift/{table}"],
    }
    shell("dagster definitions validate")


def test_the_new_dot_env_is_private_and_shadows_nothing(tmp_path):
    assert init(tmp_path)[0] == 0
    assert dotenv_values(tmp_path / ".env") == {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    assert ".env" in (tmp_path / ".gitignore").read_text().splitlines()


def test_a_sync_config_that_would_hide_the_new_file_is_pointed_out(tmp_path):
    assert "\n  unset SYNC_CONFIG" in init(tmp_path / "one", SYNC_CONFIG=str(tmp_path / "other.yaml"))[1]
    assert "SYNC_CONFIG" not in init(tmp_path / "two", SYNC_CONFIG=None)[1]


def test_nothing_is_overwritten(tmp_path):
    for name in ("venv/pyvenv.cfg", ".git/HEAD", "README.md", ".gitignore", ".env"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("# mine\n")
    mine = contents(tmp_path)

    code, output = init(tmp_path)
    written = contents(tmp_path)
    assert (code, written.items() > mine.items(), "Check that it lists .env" in output) == (0, True, True)

    code, output = init(tmp_path)
    assert (code, "is not empty" in output, contents(tmp_path)) == (2, True, written)
    assert init(tmp_path / "README.md" / "below")[0] == 2


def test_the_project_requires_this_very_package(tmp_path):
    init(tmp_path)
    [requirement] = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["dependencies"]
    assert re.fullmatch(r"sync-assets\S* @ \S+://\S+", requirement)
    assert requirement_of(None) is None


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        ({"url": "file:///w/a%20b.whl", "archive_info": {}}, "file:///w/a%20b.whl"),
        ({"url": "https://me:sesame@h.test/a.whl?token=sesame", "archive_info": {}}, "https://h.test/a.whl"),
        (
            {"url": "https://sesame@h.test/r", "vcs_info": {"vcs": "git", "commit_id": "1f"}},
            "git+https://h.test/r@1f",
        ),
        (
            {"url": "ssh://git@h.test/r", "vcs_info": {"vcs": "git", "commit_id": "1f"}, "subdirectory": "s"},
            "git+ssh://git@h.test/r@1f#subdirectory=s",
        ),
    ],
)
def test_the_requirement_names_the_origin_without_its_login(origin, url):
    assert requirement_of(json.dumps(origin)).partition(" @ ")[2] == url

"""The `sync-assets` command in a host's project."""

import json
import subprocess
import sys
import uuid

import pytest
import yaml

from sync_assets.defs.project.locations import find_locations
from sync_assets.errors import ConfigError
from sync_assets_tests.defs.ticks import add_table
from sync_assets_tests.deployment.processes import BIN
from sync_assets_tests.embedding.hosts import Renamed

HOST = """
import dagster as dg
from sync_assets import build_definitions
from sync_assets_tests.embedding.hosts import Renamed

@dg.definitions
def everything():
    return dg.Definitions.merge(build_definitions("../sync.yaml", translator=Renamed()), build_definitions({other!r}))
"""


@pytest.fixture
def project(world, home, tmp_path, monkeypatch):
    """An empty folder to run the command in. The world's config is translated, as the host there would."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    world.embed(Renamed())
    world.put(1, "a", 1)
    return folder


def recorded_keys(world):
    return sorted(key.to_user_string() for key in world.instance.get_asset_keys())


def renamed_keys(world):
    return [f"our-lake/{world.name}.items", f"our-warehouse/{world.name}.items"]


def test_run_verify_and_status_work_on_every_config_of_the_project_under_its_keys(world, project):
    other, module = f"{world.name}_b", f"host_{uuid.uuid4().hex}"
    as_dict = json.loads(json.dumps(world.document | {"sources": {other: world.settings}}, default=str))
    (project / f"{module}.py").write_text(HOST.format(other=as_dict))
    (project / "pyproject.toml").write_text(f'[tool.dagster]\nmodule_name = "{module}"\n')

    def command(*arguments):
        return world.cli(*arguments, config="")

    assert command("run")[0] == 0
    assert recorded_keys(world) == [*renamed_keys(world), f"redshift/{other}/items", f"s3/{other}/items"]
    assert (
        world.instance.get_latest_materialization_event(world.key("redshift")).dagster_event.partition is None
    )

    world.source("UPDATE items SET name = 'unstamped'")
    assert command("verify", world.name)[0] == 1
    problems = [table["problem"] for table in json.loads(command("status", "--json")[1])["tables"]]
    assert (problems[0].startswith("verify: 1 different"), problems[1]) == (True, None)
    assert len(json.loads(world.cli("status", "--json")[1])["tables"]) == 1
    assert command("run", "nope")[1].endswith(f"The sources are: {world.name}, {other}.\n")
    assert "configured by a dict" in command("discover", other)[1]
    watermark = json.loads(command("status", other, "--json")[1])["tables"][0]["watermark"]
    assert command("replay", watermark)[0] == 0


def test_a_project_that_does_not_load_stops_the_command(world, project):
    (project / "definitions.py").write_text("import sync_assets\nraise RuntimeError('no manifest')\n")
    code, output = world.cli("run")
    assert (code, "do not load" in output, "no manifest" in output, world.objects()) == (2, True, True, [])


def test_a_neighbour_that_does_not_load_and_never_names_us_stops_nothing(world, project):
    (project / "theirs.py").write_text("import a_package_of_another_venv\n")
    (project / "workspace.yaml").write_text(
        "load_from: [{python_module: sync_assets.definitions}, {python_module: absent.defs}, {python_file: theirs.py}]"
    )
    code, output = world.cli("run", "--dry-run")
    assert (code, "initial, window" in output) == (0, True), output


def test_without_the_project_the_keys_come_from_its_runs_and_unknown_ones_are_not_guessed(world, project):
    world.run(10)
    world.put(2, "b", 15)

    assert (world.cli("run")[0], sorted(world.items())) == (0, [1, 2])

    add_table(world, "new")
    world.configure({"items": {}, "new": {}})
    code, output = world.cli("run")
    assert (code, f"has not published {world.name}.new yet" in output) == (2, True)
    assert recorded_keys(world) == renamed_keys(world)


def test_a_scaffolded_component_loads_and_the_command_finds_it_from_the_projects_root(world, project):
    (defs := project / "src" / "analytics" / "defs").mkdir(parents=True)
    for folder in (defs, defs.parent):
        (folder / "__init__.py").touch()
    (defs.parent / "definitions.py").write_text(
        "import pathlib, dagster as dg\n"
        "defs = dg.definitions(lambda: dg.load_from_defs_folder(path_within_project=pathlib.Path(__file__).parent))\n"
    )
    (project / "pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "analytics"\n'
    )
    (project / "dg_settings.toml").write_text("[cli.telemetry]\nenabled = false\n")
    (project.parent / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    env = world.process_env() | {
        "SYNC_CONFIG": "",
        "DAGSTER_HOME": str(project.parent),
        "DG_CLI_CONFIG": str(project / "dg_settings.toml"),
    }

    def succeed(program, *arguments):
        done = subprocess.run([BIN / program, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    succeed("dg", "scaffold", "defs", "sync_assets.SyncComponent", world.name)
    component = defs / world.name / "defs.yaml"
    assert yaml.safe_load(component.read_text())["attributes"] == {"path": "sync.yaml"}
    component.write_text(
        component.read_text() + "  translation: {key: '{{ asset.kind }}_{{ asset.table }}'}\n"
    )
    succeed("sync-assets", "discover", world.name, f"{world.name}.items", "--write")
    succeed("sync-assets", "run")

    assert recorded_keys(world) == [f"redshift_{world.name}_items", f"s3_{world.name}_items"]
    assert world.query(f"SELECT name FROM @{world.name}_items") == [("a",)]


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("pyproject.toml", "[project]\nname = 'unrelated'", []),
        ("pyproject.toml", "[tool.dagster]\nmodules = [{type = 'module', name = 'a.b'}]", ["a.b"]),
        ("dg.toml", "[project]\nroot_module = 'a'\ncode_location_target_module = 'a.c'", ["a.c"]),
        ("workspace.yaml", "\ufeffload_from:\r\n- python_module: a\r\n- grpc_server: {port: 1}", ["a"]),
        ("workspace.yaml", "load_from:\n- python_file: {relative_path: a.py}", ["{}/a.py"]),
        ("workspace.yaml", "load_from:\n- python_package: {package_name: a, executable_path: b}", []),
        ("definitions.py", "import something_else", []),
    ],
)
def test_a_project_is_found_above_the_config_by_the_files_that_dagster_reads(
    tmp_path, tmp_path_factory, monkeypatch, name, text, found
):
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    (tmp_path / name).write_text(text)
    config = tmp_path / "configs" / "sync.yaml"

    assert [str(location) for location in find_locations(config)] == [each.format(tmp_path) for each in found]
    monkeypatch.setenv("DAGSTER_MODULE_NAME", "named")
    assert [str(location) for location in find_locations(config)] == ["named"]


def test_a_project_file_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "workspace.yaml").write_text("load_from: [")
    with pytest.raises(ConfigError, match="Cannot tell from .*workspace.yaml"):
        find_locations(None)

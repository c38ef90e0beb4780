"""Dagster's commands and ours as processes, on the checkout and on an installed wheel."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig

import dagster as dg
import pytest

from sync_assets.defs.specs.partitions import key_of
from sync_assets.model.window import Window
from sync_assets_tests.deployment.processes import BIN, ROOT, Family, Gate, eventually
from sync_assets_tests.world import at

MATERIALIZE = ["asset", "materialize", "-m", "sync_assets.definitions", "--select", "*"]


@pytest.fixture
def env(world):
    """A world that is complete until minute 10, with a row in each of the next three partitions."""
    world.sync(10)
    for minute in (15, 25, 35):
        world.put(minute, "a", minute)
    unset = ("DAGSTER_HOME", "PYTHONPATH")
    return {name: value for name, value in world.process_env().items() if name not in unset}


def succeed(command, env, folder, **options):
    with Family(command, env, folder, **options) as family:
        assert family.head.wait() == 0, family.output
        return family.output


def reached(world):
    return world.log().head().window, sorted(world.items())


def test_a_partition_is_the_same_window_in_any_zone_and_needs_no_dagster_home(world, env, tmp_path):
    shutil.copy(ROOT / "dagster.yaml", tmp_path)
    command = [BIN / "dagster", *MATERIALIZE, "--partition", key_of(at(10))]

    succeed(command, {**env, "TZ": "Asia/Kathmandu"}, tmp_path)

    assert reached(world) == (Window(start=at(10), end=at(20)), [15])


def test_a_partition_range_is_one_run_that_dagster_home_records(world, env, tmp_path):
    shutil.copy(ROOT / "dagster.yaml", tmp_path)
    command = [BIN / "dagster", *MATERIALIZE, "--partition-range", f"{key_of(at(10))}...{key_of(at(20))}"]

    succeed(command, {**env, "TZ": "America/Los_Angeles", "DAGSTER_HOME": str(tmp_path)}, tmp_path)

    assert reached(world) == (Window(start=at(10), end=at(30)), [15, 25])
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        assert instance.get_runs_count() == 1
        assert instance.get_materialized_partitions(world.key("redshift")) == {key_of(at(10)), key_of(at(20))}


def test_dg_launch_finds_the_project(world, env, tmp_path):
    shutil.copy(ROOT / "dagster.yaml", tmp_path)
    # A copy, so that no .env of the checkout overrides the stack's variables.
    project = tmp_path / "project"
    shutil.copytree(ROOT / "sync_assets", project / "sync_assets")
    shutil.copy(ROOT / "pyproject.toml", project)
    quiet = {"DAGSTER_HOME": str(tmp_path), "DG_CLI_CONFIG": str(tmp_path / "dg.toml")}
    (tmp_path / "dg.toml").write_text("[cli.telemetry]\nenabled = false\n")

    succeed(
        [BIN / "dg", "launch", "--assets", "*", "--partition", key_of(at(10))],
        env | quiet,
        tmp_path,
        cwd=project,
    )

    assert reached(world) == (Window(start=at(10), end=at(20)), [15])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_query_and_starts_no_further_source(world, env, tmp_path, how):
    shutil.copy(ROOT / "dagster.yaml", tmp_path)
    gate = Gate(world)
    world.document["sources"][f"{world.name}_next"] = dict(world.settings)
    world.configure({"gated": {"strategy": "snapshot"}})
    gate.close()

    with Family([BIN / "sync-assets", "run"], {**env, "DAGSTER_HOME": str(tmp_path)}, tmp_path) as family:
        eventually(gate.waiting)
        os.killpg(family.head.pid, how)
        assert (family.head.wait(), "Traceback" in family.output) == (1, False), family.output

    eventually(lambda: not gate.waiting())
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        assert [run.status.value for run in instance.get_runs()] == ["FAILURE"]


def copy_as_the_image_does(folder):
    """What the Dockerfile's first stage has to build the package from."""
    first_stage = (ROOT / "Dockerfile").read_text().split("\nFROM ")[1]
    for line in re.findall(r"^COPY (.*)", first_stage, re.MULTILINE):
        *names, _ = line.split()
        subprocess.run(["cp", "-RP", *names, folder], cwd=ROOT, check=True)


def test_the_wheel_works_outside_the_checkout(world, env, tmp_path, program):
    uv, venv = program("uv", str(ROOT / ".tools/bin/uv")), tmp_path / "venv"
    python = venv / "bin/python"
    (files := tmp_path / "files").mkdir()
    copy_as_the_image_does(files)
    subprocess.run([uv, "build", "--quiet", "--offline", "--wheel", "--out-dir", tmp_path, files], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([uv, "pip", "install", "--quiet", "--no-deps", "--python", python, wheel], check=True)
    # Python reads no .pth file of a folder that is added this way, so the checkout stays out of reach.
    [site] = venv.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    succeed([venv / "bin/sync-assets", "run", "--until", at(30).isoformat()], env, tmp_path)

    assert reached(world) == (Window(start=at(10), end=at(30)), [15, 25])
    where = succeed([python, "-c", "import sync_assets; print(sync_assets.__file__)"], env, tmp_path)
    assert str(site) in where
    for name in ("dagster.yaml", "sync.yaml"):
        assert (site / "sync_assets/local" / name).read_text() == (ROOT / name).read_text()

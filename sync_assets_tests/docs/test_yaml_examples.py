"""Every YAML block in the README and in docs/ is loaded as the file that it belongs to.

A block with no comment before it is a whole sync.yaml. Any other block has an HTML comment on the line before
its fence, which readers do not see:

    <!-- in sync.yaml -->                             keys of the top level
    <!-- in sync.yaml under sources/shop/tables -->   keys of that mapping in BASE, written without indentation
    <!-- in dagster.yaml -->                          a file of another kind; OTHER_FILES lists the kinds

A fragment of sync.yaml is put into BASE as text, and its keys take the place of those of the same name. BASE has
the SQL source `shop`, with a table `orders`, and the OneRoster source `timeback`.
"""

import re
import textwrap
from pkgutil import resolve_name

import pytest
import yaml

from sync_assets.config import load_config
from sync_assets.defs.execution.executors import executor
from sync_assets.errors import ConfigError
from sync_assets_tests.docs.pages import PAGES, ROOT, Block, blocks

BASE = yaml.safe_load("""
landing: {bucket: example}
warehouse: {workgroup: example, database: dev, iam_role: default}
sources:
  shop:
    type: sql
    url: ${SOURCE_URL}
    timezone: UTC
    start: 2026-09-01
    defaults: {cursor: ModifiedDate}
    tables:
      orders: {}
  timeback:
    type: oneroster
    url: ${TIMEBACK_URL}
    token_url: ${TIMEBACK_TOKEN_URL}
    client_id: ${TIMEBACK_CLIENT_ID}
    client_secret: ${TIMEBACK_CLIENT_SECRET}
    start: 2026-09-01
    tables:
      classes: {}
""")
EXAMPLES = [block for page in PAGES for block in blocks(page) if block.language in ("yaml", "yml")]


def placed(fragment, mapping, path):
    """The text of `mapping`, with the fragment's text at `path`."""
    if path:
        inner = placed(fragment, mapping.get(path[0], {}), path[1:])
        fragment = f"{path[0]}:\n{textwrap.indent(inner, '  ')}"
    given = yaml.safe_load(fragment)
    rest = {key: value for key, value in mapping.items() if key not in given}
    return (yaml.safe_dump(rest) if rest else "") + fragment


def load_sync_yaml(path):
    executor(load_config(path))


def load_dagster_yaml(path):
    # Every public way to read this file also connects to the storage that it names.
    from dagster._core.instance.config import dagster_instance_config

    dagster_instance_config(str(path.parent))


def load_defs_yaml(path):
    for component in yaml.safe_load_all(path.read_text(encoding="utf-8")):
        resolve_name(component["type"]).get_model_cls().model_validate(component.get("attributes", {}))


def load_dbt_sources(path):
    import dbt_common.events.functions  # noqa: F401  Unless this goes first, dbt's imports run in a circle.
    from dbt.contracts.graph.unparsed import UnparsedSourceDefinition

    for source in yaml.safe_load(path.read_text(encoding="utf-8"))["sources"]:
        UnparsedSourceDefinition.validate(source)


OTHER_FILES = {
    "dagster.yaml": load_dagster_yaml,
    "defs.yaml": load_defs_yaml,
    "sources.yml": load_dbt_sources,
}


def load(block, folder):
    name, text = "sync.yaml", block.text
    if block.comment:
        said = re.fullmatch(r"in (\S+)(?: under (\S+))?", block.comment)
        assert said, f"{block}: this module's docstring lists the comments that a block may have"
        name = said[1]
        if name == "sync.yaml":
            text = placed(text, BASE, said[2].split("/") if said[2] else [])
    (folder / name).write_text(text, encoding="utf-8")
    {"sync.yaml": load_sync_yaml, **OTHER_FILES}[name](folder / name)


@pytest.mark.parametrize("block", EXAMPLES, ids=str)
def test_the_example_loads(block, tmp_path):
    load(block, tmp_path)


def test_the_readme_shows_a_whole_file():
    assert {block.comment for block in EXAMPLES if block.page == ROOT / "README.md"} == {""}


@pytest.mark.parametrize(
    ("comment", "text", "complaint"),
    [
        ("", "sources: {}\n", "landing"),
        ("in sync.yaml", "executor_config: {cpus: 1}\n", "cpus"),
        ("in sync.yaml under sources/shop", "evry: 10m\n", "unknown key"),
        ("in sync.yaml under sources/shop/tables/orders", "where: store <> 'Outlet #2'\n", "comment"),
    ],
)
def test_a_wrong_example_is_refused(comment, text, complaint, tmp_path):
    with pytest.raises(ConfigError, match=complaint):
        load(Block(ROOT, 1, "yaml", text, comment), tmp_path)

"""Adding tables to sync.yaml changes nothing else in it, however it was written."""

import codecs
import os

import pytest

from sync_assets.config import load_config
from sync_assets.config.edit import add_tables
from sync_assets.errors import ConfigError
from sync_assets.sources.proposals import Proposal

HEAD = """\
# Café 😀
landing: {bucket: ${BUCKET}}
warehouse:  {workgroup: 'w',database: "d", iam_role: default, region: ~}
sources:
"""
SHOP = """\
  shop:
    type: sql
    url: ${URL}
    timezone: UTC
    start: 2026-09-01
    defaults: &usual {cursor: c}
"""
FLOW = "{type: sql, url: u, timezone: UTC, start: 2026-09-01, defaults: {cursor: c}"
NEW = "b.new: {cursor: c}  # key: id"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sync.yaml"


def add(path):
    return add_tables(path, "shop", [Proposal("b.new", {"cursor": "c"}, ["key: id"])])


# A line that starts with + is only in the file afterwards, and one with - only before.
EDITS = {
    "missing": SHOP + "+    tables:\n+      NEW\n\n# the end\n",
    "empty": SHOP + "    tables:  # none yet\n      # a.old:\n+      NEW\n    every: 1h\n",
    "null": SHOP + "-    tables: null  # none\n+    tables:  # none\n+      NEW\n",
    "braces": SHOP + "-    tables: &all { }\n+    tables: &all\n+      NEW\n",
    "listed": SHOP + "    tables:\n      a.t:   # ours\n+      NEW\n\n  # the next\n  erp: " + FLOW + "}\n",
    "bracketed": SHOP + "    tables:\n      [it's].[a b]: {key: a, b}\n      [a].[c]:\n+      NEW\n",
    "alias last": SHOP + "    tables:\n      a.t: *usual\n+      NEW\n",
    "nested": SHOP + "    tables:\n       a.t:\n         key:\n         - a\n         # - b\n+       NEW\n",
    "sql last": SHOP
    + "    tables:\n      a.t:\n        where: |\n          a\n          # 1 = 0\n+      NEW\n    every: 1h\n",
    "four blanks": "    shop:\n        type: sql\n        url: u\n        timezone: UTC\n        start: 2026-09-01\n"
    "        tables:\n+            NEW\n",
    "flow": SHOP
    + "-    tables: {a.t: , a.u: }  # two\n+    tables: {a.t: , a.u: ,\n+      NEW,\n+    }  # two\n",
    "flow on lines": SHOP + "    tables: {\n      a.t: {},  # one\n+      NEW,\n    }\n",
    "flow, no comma": SHOP
    + "    tables: {\n-      [a].[t]: {}  # one\n+      [a].[t]: {},  # one\n+      NEW,\n    }\n",
    "flow source": f"-  shop: {FLOW}}}\n+  shop: {FLOW},\n+    tables: {{\n+      NEW,\n+    }},\n+  }}\n",
    "flow source, null": f"-  shop: {FLOW}, tables: }}\n+  shop: {FLOW}, tables: {{\n+    NEW,\n+  }}}}\n",
    "merged keys": f"  erp: &erp {FLOW}}}\n  shop:\n    <<: *erp\n+    tables:\n+      NEW\n",
}


def versions(name):
    lines = (HEAD + EDITS[name]).replace("NEW,", NEW.replace("}", "},")).replace("NEW", NEW).splitlines(True)
    before = "".join(line.removeprefix("-") for line in lines if line[0] != "+")
    return before, "".join(line.removeprefix("+") for line in lines if line[0] != "-")


SAVED = {
    "clean": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no final newline": lambda text: text.rstrip("\n").encode("utf-16"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


@pytest.mark.parametrize("name", EDITS)
def test_the_file_gains_the_line_and_keeps_every_other_byte(path, name):
    before, after = versions(name)
    for how, save in SAVED.items():
        path.write_bytes(save(before))
        assert list(map(str, add(path).tables)) == ["shop.b_new"]
        assert path.read_bytes() == save(after), how


def test_sql_at_the_very_end_gains_no_line_break(path):
    path.write_text(f"{HEAD}{SHOP}    tables:\n      [a].[t]:\n        where: |\n          a = 1")
    add(path)
    assert {t.name: t.options.where for t in load_config(path).tables} == {"b_new": None, "a_t": "a = 1"}


def test_a_listed_table_keeps_its_target(path):
    path.write_text(f"{HEAD}{SHOP}    tables:\n      a.t: {{target: b_new}}\n")
    assert [table.name for table in add(path).tables] == ["b_new_2"]


@pytest.mark.parametrize(
    "sources",
    [
        f"{SHOP}    tables: &all\n      a.t:\n  erp: {FLOW}, tables: *all}}\n",
        f"  erp: {FLOW}, tables: &all {{a.t: }}}}\n{SHOP}    tables: *all\n",
        f"  erp: {FLOW}, tables: &all {{}}}}\n{SHOP}    tables: *all\n",
        f"  erp: &erp {FLOW}, tables: {{a.t: }}}}\n  shop:\n    <<: *erp\n",
        f"  <<: {{shop: {FLOW}}}}}\n",
    ],
    ids=range(5),
)
def test_a_shared_list_is_left_alone_and_the_lines_are_given(path, sources):
    path.write_text(HEAD + sources)
    with pytest.raises(ConfigError, match="was not changed") as raised:
        add(path)
    assert NEW in str(raised.value)
    assert path.read_text() == HEAD + sources


def test_a_result_that_would_not_load_is_not_written(path):
    path.write_text(HEAD + SHOP)
    with pytest.raises(ConfigError, match="would not load:\n.*overlap: expected a duration"):
        add_tables(path, "shop", [Proposal("b.new", {"overlap": 5}, [])])
    assert path.read_text() == HEAD + SHOP


def test_a_link_and_the_mode_stay_and_a_failed_write_leaves_the_file(path, tmp_path, monkeypatch):
    real = tmp_path / "real.yaml"
    real.write_text(HEAD + SHOP)
    real.chmod(0o640)
    path.symlink_to(real)

    def disk_full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", disk_full)
        with pytest.raises(ConfigError, match="No space left"):
            add(path)
    assert real.read_text() == HEAD + SHOP
    add(path)

    assert (path.is_symlink(), real.stat().st_mode & 0o777, NEW in real.read_text()) == (True, 0o640, True)
    assert sorted(tmp_path.iterdir()) == [real, path]

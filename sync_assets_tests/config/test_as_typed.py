"""sync.yaml means what was typed, or is refused with the line."""

from datetime import timedelta
from textwrap import indent

import pytest

from sync_assets.config import load_config
from sync_assets.errors import ConfigError

FILE = """\
landing: {bucket: b}
warehouse: WAREHOUSE
sources:
  shop:
    type: sql
    url: URL
    timezone: UTC
    start: 2026-09-01
    defaults: DEFAULTS
    tables:
      a.t:
"""
SIGN_IN = "host: h, database: d, user: u, iam_role: default"
BLOCK = "\n  host: h\n  database: d\n  user: u\n  iam_role: default\n  "


@pytest.fixture
def load(tmp_path):
    """The table's options start on line 12."""

    def write_and_load(table="", defaults="{cursor: c}", warehouse=None, url="postgresql://h/d", more=""):
        text = FILE.replace("DEFAULTS", defaults).replace("URL", url)
        text = text.replace("WAREHOUSE", warehouse or f"{{{SIGN_IN}, password: pw}}")
        if table is None:
            text = text.partition("    tables:")[0]
        path = tmp_path / "sync.yaml"
        path.write_bytes((text + indent(table or "", " " * 8) + "\n" + more).encode())
        return load_config(path)

    return write_and_load


@pytest.fixture
def options(load):
    return lambda *given, **named: load(*given, **named).tables[0].options


@pytest.fixture
def refusal(load):
    def message(*given, **named):
        with pytest.raises(ConfigError) as raised:
            load(*given, **named)
        return str(raised.value)

    return message


@pytest.mark.parametrize("key", ["exclude", "columns", "key", "sortkey"])
def test_a_comma_list_inside_braces_is_a_list(options, key):
    found = options(f"{{{key}: ssn, dob, target, overlap: 1h}}")
    assert (getattr(found, key), found.target, found.overlap) == (
        ("ssn", "dob", "target"),
        None,
        timedelta(hours=1),
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "typed",
    [
        "where: tenant = 1 -- only ours\n  AND active",
        "where: tenant = 1 -- only ours\n  and not deleted -- nor these",
        "where: tenant = 1 -- it's ours\n  -- and nobody else's\n  OR shared",
        'where: "tenant = 1 -- only ours\n  AND name <> \\"x\\""',
        "where: 'tenant = ''a'' -- only ours\n  AND b <> ''c'''",
        "where: >\n  tenant = 1 -- only ours\n  AND active",
        "where: >2-\n  tenant = 1\n  -- only ours\n  AND active\n",
        "where: >\n  -- only ours\n  active",
        "where: a = 1 AND -- and\n  active",
        "where: EXISTS (SELECT 1 FROM b -- ours\n  WHERE b.active)",
        "where: total > 10 -- net\n  * rate",
        "where: note <> '--' -- é\n  AND active",
        "slices:\n  - a < 5 -- low\n    OR a IS NULL\n  - a >= 5",
        "slices: [a < 5 -- low\n    OR a IS NULL, a >= 5]",
    ],
)
def test_sql_that_yaml_would_fold_into_a_comment_is_refused(refusal, typed, newline):
    message = refusal(typed.replace("\n", newline))
    assert "line 12: sources.shop.tables.a.t." in message
    assert "becomes part of the `--` comment" in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("tenant = 1\n  AND active -- only ours", "tenant = 1 AND active -- only ours"),
        ("|\n  tenant = 1 -- ours\n  AND active", "tenant = 1 -- ours\nAND active\n"),
        (">\n  tenant = 1 -- ours\n    AND active", "tenant = 1 -- ours\n  AND active\n"),
        ("tenant = 1 -- ours\n\n  AND active", "tenant = 1 -- ours\nAND active"),
        ("a = 1 -- one\n  -- AND b = 2", "a = 1 -- one -- AND b = 2"),
        ("a = 1 -- a remark that\n  goes on here", "a = 1 -- a remark that goes on here"),
        (
            "a <> '--'\n  AND [b--c] = \"d--e\"\n  /* -- */\n  OR f",
            "a <> '--' AND [b--c] = \"d--e\" /* -- */ OR f",
        ),
        ('"a = 1 -- one\\nAND b\n  AND c"', "a = 1 -- one\nAND b AND c"),
        ("tenant = 1 # it's ours", "tenant = 1"),
        ("a = E'it\\'s' AND b = $$($$ #remark", "a = E'it\\'s' AND b = $$($$"),
        ("a = 'x#1' AND b#>>'{c}' = 'd'", "a = 'x#1' AND b#>>'{c}' = 'd'"),
    ],
)
def test_a_where_that_yaml_keeps_whole_has_yamls_text(options, typed, text):
    assert options(f"where: {typed}").where == text


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("where: name <> 'Store #1'", "` #` starts a comment"),
        ("where: id IN (SELECT id FROM #ours)", "` #` starts a comment"),
        ("where: a = 1 AND [Order #] > 5", "` #` starts a comment"),
        ("where: active AND data #>> '{a}' = 'b'", "` #` starts a comment"),
        ("slices:\n  - name < 'a #1'\n  - name >= 'b'", "` #` starts a comment"),
        ("{where: a IN (1, 2)}", "a comma ends"),
        ("{where: name <> 'a, b'}", "a comma ends"),
        ("slices: [a IN (1, 2), a > 2]", "a comma ends"),
        ("where: !deleted", "starts with `!`"),
    ],
)
def test_sql_that_yaml_would_cut_is_refused(refusal, typed, cause):
    message = refusal(typed)
    assert "line 12: " in message
    assert cause in message


@pytest.mark.parametrize(
    "given",
    [
        {"warehouse": BLOCK + "password: open #sesame"},
        {"warehouse": BLOCK + "password: !open sesame"},
        {"warehouse": BLOCK + "password: *sesame"},
        {"warehouse": BLOCK + "password: &sesame"},
        {"warehouse": f"{{{SIGN_IN}, password: open,sesame}}"},
        {"warehouse": f"{{{SIGN_IN}, password: open,sesame: x}}"},
        {"url": "postgresql://me:123 #sesame@host/db"},
        {"url": "postgresql://me:123 # sesame@host/db"},
    ],
)
def test_a_password_that_yaml_would_cut_is_refused_unseen(refusal, given):
    message = refusal(**given)
    assert "quote" in message.lower()
    assert "sesame" not in message


@pytest.mark.parametrize(
    "typed", ["open # a remark", "open  #remark", "'open' #remark", "!ENV ${WORD} #remark"]
)
def test_a_remark_may_follow_a_password(load, monkeypatch, typed):
    monkeypatch.setenv("WORD", "open")
    config = load(warehouse=f"{BLOCK}password: {typed}", url="postgresql://h/d # ask dba@example.org")
    assert config.warehouse.password.get() == "open"


@pytest.mark.parametrize(
    "given",
    [
        {"warehouse": BLOCK + "password=sesame:"},
        {"warehouse": BLOCK + "password sesame:"},
        {"warehouse": BLOCK + "passwordsesame:"},
        {"warehouse": BLOCK + "password=sesame:\n  password=sesame:"},
        {"warehouse": BLOCK + "password=sesame: ${NOT_SET}"},
        {"warehouse": BLOCK + "password: {sesame: 1, sesame: 2}"},
        {"warehouse": f"{{password:sesame, {SIGN_IN}}}"},
        {"warehouse": BLOCK + "timeout: 1h\n    password=sesame"},
        {"warehouse": BLOCK + "timeout:\n    password: sesame"},
        {"table": "max_drop: sesame"},
        {"table": "max_lag: ${SECRET}"},
        {"more": "  postgresql://me:sesame@host/db:"},
        {"more": "      postgresql://me:sesame@a.b.c/db:"},
        {"more": "  two: {type: sql, url: u, start: sesame, timezone: America/Chicago pwd=sesame}"},
    ],
)
def test_a_secret_in_the_wrong_place_is_not_echoed(refusal, monkeypatch, given):
    monkeypatch.setenv("SECRET", "sesame")
    message = refusal(**given)
    assert ", line " in message
    assert "sesame" not in message


def test_a_port_that_is_no_number_is_not_echoed(load):
    with pytest.raises(ConfigError, match=r"warehouse.port: expected a whole number\.$"):
        load(warehouse=f"{{{SIGN_IN}, password: pw, port: sesame}}").warehouse.port.integer()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("unfit_values", "truncate"),
        ("where", "a = 1"),
        ("overlap", "1h"),
        ("deletes", "mark"),
        ("schedule", "{enabled: false}"),
        ("slices", "2"),
    ],
)
def test_an_empty_key_has_its_own_default_whatever_it_inherits(options, key, value):
    defaults = f"{{cursor: c, {key}: {value}}}"
    assert options(f"{key}:") == options(defaults=f"{{cursor: c, {key}: }}") == options()
    assert options(f"{key}: # later", defaults) == options() != options(defaults=defaults)
    assert options(f"<<: {defaults}\n{key}:") == options()


@pytest.mark.parametrize("key", ["exclude", "columns"])
def test_an_empty_list_of_columns_keeps_the_one_that_it_inherits(options, key):
    defaults = f"{{cursor: c, {key}: [a]}}"
    assert options(f"{key}:") == options(defaults=f"{{cursor: c, {key}: }}") == options()
    assert options(f"{key}: # later", defaults) == options(defaults=defaults) != options()
    assert options(f"<<: {defaults}\n{key}:") == options(defaults=defaults)


def test_a_written_null_sets_a_default_aside(options):
    found = options("where: null\nunfit_values: null", "{cursor: c, where: a = 1, unfit_values: truncate}")
    assert (found.where, found.unfit_values) == (None, "null")


def test_an_empty_item_of_a_list_is_refused(refusal):
    assert "line 12: sources.shop.tables.a.t.exclude.1: this key has no value" in refusal("exclude:\n- a\n-")


def test_an_empty_key_must_still_be_a_known_one(refusal):
    assert "line 12: sources.shop.tables.a.t.Sales.Customer: unknown key" in refusal("Sales.Customer:")


@pytest.mark.parametrize("table", [None, "overlap: 1h"], ids=["no tables", "overridden"])
def test_defaults_are_checked_whatever_the_tables(refusal, table):
    lines = refusal(table, "{cursor: c, exlude: [ssn], overlap: 5}").splitlines()
    assert sorted(line.split(": ")[1] for line in lines) == [
        "sources.shop.defaults.exlude",
        "sources.shop.defaults.overlap",
    ]


def test_every_mistake_is_reported_at_once_in_the_files_order(refusal):
    table = "exlude: a\noverlap: 5\nslics: 2\nkey: ${NOT_SET}\ndeletes: drop\nwhere: a\nwhere: b"
    lines = refusal(table, "{}", more="      a.b.c: {cursor: c, max_drop: 2}\nexecuter: k8s").splitlines()
    assert [
        line.partition(", line ")[2].split(". ")[0].replace("sources.shop.tables.", "") for line in lines
    ] == [
        "11: a.t: no cursor",
        "12: a.t.exlude: unknown key",
        "13: a.t.overlap: expected a duration with a unit, such as 30s, 10m, 1h or 1d.",
        "14: a.t.slics: unknown key",
        "15: a.t.key: the environment variable NOT_SET is not set",
        "16: a.t.deletes: expected one of ignore, mark, remove.",
        "18: a.t.where: this key is already on line 17",
        "19: a.b.c: write a table as Schema.Table, or as [Schema].[Table] if a name has a dot in it.",
        "19: a.b.c.max_drop: expected a share from 0% to 100%, such as 50%.",
        "20: executer: unknown key",
    ]


def test_a_flood_of_mistakes_is_cut_short(refusal):
    lines = refusal("".join(f"k{n}: 1\n" for n in range(1_000))).splitlines()
    assert (len(lines), lines[-1]) == (31, "There are more mistakes. Correct these first.")


CHAIN = "a0: &a0 {k: v}\n" + "".join(f"a{n}: &a{n} {{<<: *a{n - 1}}}\n" for n in range(1, 2_000))
HOSTILE = {
    "merge of itself": ({"more": "x: &x {<<: {<<: *x}}"}, "refers to itself"),
    "merge of its parent": ({"more": "x: &x {y: {<<: [*x]}}"}, "refers to itself"),
    "chain of merges": ({"more": CHAIN}, "aliases nest"),
    "large scalar": ({"more": f"x: &x {'a' * 500_000}\ny: [{'*x, ' * 100_000}]"}, "aliases expand"),
    "large key": ({"more": f"x: &x {'a' * 500_000}\ny: [{'{*x : }, ' * 50_000}]"}, "aliases expand"),
    "large defaults": (
        {
            "defaults": f"{{exclude: [{'a, ' * 90_000}]}}",
            "more": "".join(f"      t{n}:\n" for n in range(9_000)),
        },
        "`defaults` is too large",
    ),
    "value sign": ({"more": "executor_config: {max_concurrent: =}"}, "max_concurrent: YAML cannot read"),
    "no date": ({"more": "executor_config: {a: 2026-13-45}"}, "a: YAML cannot read"),
    "long number": ({"table": f"slices: {'9' * 5_000}"}, "slices: expected a number"),
    "long duration": ({"table": f"overlap: {'999999d' * 2_000}"}, "overlap: expected a duration"),
    "first instant": (
        {"more": "  two: {type: sql, url: u, timezone: UTC, start: '0001-01-01T00:00+05:00'}"},
        "start: expected a UTC date",
    ),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_what_cannot_be_read_is_refused_briefly(refusal, name):
    given, complaint = HOSTILE[name]
    message = refusal(**given)
    assert complaint in message
    assert len(message) < 1_000


def test_a_tables_name_does_not_change_how_its_options_are_read(load, monkeypatch):
    monkeypatch.setenv("STAMP", "changed")
    config = load(more="      slices: {cursor: '${STAMP}'}\n      '[a${b}]':")
    assert [(t.listed_as, t.options.cursor) for t in config.tables[1:]] == [
        ("slices", "changed"),
        ("[a${b}]", "c"),
    ]

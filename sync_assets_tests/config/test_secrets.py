"""Passwords in URLs and in messages."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import make_url

from sync_assets import errors
from sync_assets.errors import ConfigError, keep_secret, redact
from sync_assets.settings.template import Template


@pytest.fixture(autouse=True)
def no_other_secrets(monkeypatch):
    monkeypatch.setattr(errors, "_secrets", {})


def parsed(url):
    return make_url(Template(url).url())


@pytest.mark.parametrize(
    "password",
    [
        "p@ss?word",
        "p@ss/word",
        "p@ss/wo?rd",
        "p@ss:1/w",
        "12/ab",
        "12?ab",
        "@",
        "?@/",
        "a#b@c",
        "50%de",
        "a%00",
    ],
)
@pytest.mark.parametrize("user", ["me", "me@corp", "CORP\\me"])
def test_a_password_is_read_as_typed(user, password):
    url = parsed(f"postgresql://{user}:{password}@db.invalid:5432/shop?sslmode=require")
    assert (url.username, url.password, url.host, url.port, url.database, dict(url.query)) == (
        (user, password, "db.invalid", 5432, "shop", {"sslmode": "require"})
    )


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:sesame@other/db?x=y@db.invalid/shop",
        "postgresql://me:sesame@other?user=y@db.invalid/shop",
        "postgresql://me:sesame@other/db?x=y@db.invalid",
        "postgresql://me:12?sesame=y@db.invalid/shop",
        "postgresql://me:sesame@db.invalid/my@shop",
    ],
)
def test_a_url_that_can_mean_two_hosts_is_refused(url):
    with pytest.raises(ConfigError, match=r"%40.*\$\{") as raised:
        parsed(url)
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("postgresql://db:5432/shop?user=me@corp.org", (None, None, "db", "shop", {"user": "me@corp.org"})),
        ("postgresql://db?password=a@b", (None, None, "db", None, {"password": "a@b"})),
        ("postgresql://me@db/shop", ("me", None, "db", "shop", {})),
        ("postgresql://me:a%40b@/shop?host=/run", ("me", "a@b", None, "shop", {"host": "/run"})),
        ("postgresql://me:a@b@one,two/shop", ("me", "a@b", "one,two", "shop", {})),
        ("postgresql://me:a@b@[::1]:5432/shop", ("me", "a@b", "::1", "shop", {})),
        ("mssql://me:a@b@db\\inst,1433/My Shop", ("me", "a@b", "db\\inst,1433", "My Shop", {})),
        ("mssql://me:a@b/c@db:1433", ("me", "a@b/c", "db", None, {})),
        (
            "mssql:///?odbc_connect=UID=a@b;PWD=c@d",
            (None, None, None, "", {"odbc_connect": "UID=a@b;PWD=c@d"}),
        ),
    ],
)
def test_other_forms_of_url_keep_their_meaning(url, parts):
    found = parsed(url)
    assert (found.username, found.password, found.host, found.database, dict(found.query)) == parts


PIECES = st.sampled_from([*"@@//??::=&#;,[] \\", "other", "12", "user=", "host=", "x"])


@settings(max_examples=1_000, deadline=None, derandomize=True)
@given(
    st.lists(PIECES, max_size=8).map("".join),
    st.sampled_from(["/shop", ":1/shop?a=b", "/shop?app=a@b", ":1"]),
)
def test_no_password_leads_to_another_host(password, rest):
    try:
        url = parsed(f"postgresql://me:{password}@db.invalid{rest}")
    except ConfigError:
        assert "@" in password + rest or {"/", "?"} & set(password)
    else:
        assert (url.host, url.password or "") == ("db.invalid", password)


def test_a_password_in_its_own_variable_is_never_in_doubt(monkeypatch):
    monkeypatch.setenv("WORD", "a@other/db?x=%41")
    url = parsed("postgresql://me:${WORD}@db.invalid/shop")
    assert (url.host, url.password) == ("db.invalid", "a@other/db?x=%41")


@pytest.mark.parametrize("secret", ["a", "e", "1", "to", "sync", "post", "postgres", " ", "."])
def test_a_short_secret_leaves_messages_readable(secret):
    keep_secret(secret)
    message = "a.t: 1 row failed. Set the URL to postgresql://host/db, and run `sync-assets doctor`."
    assert redact(message) == message


@pytest.mark.parametrize("secret", ["a", "x1", "sync", "postgres", "p@ss}\\w0rd"])
@pytest.mark.parametrize(
    "echo",
    ["PWD={};", "PWD={{{}}}", "password: {} is wrong", "://me:{}@host", "bad login '{}'", "secret%3D{}&"],
)
def test_a_secret_of_any_length_is_hidden_where_it_is_echoed(secret, echo):
    keep_secret(secret)
    assert redact(echo.format(secret)) == echo.format("***")


def test_a_long_secret_is_hidden_inside_other_text_and_in_a_repr():
    keep_secret("open\\sesame1")
    assert redact("xopen\\sesame1x " + repr("open\\sesame1")) == "x***x '***'"

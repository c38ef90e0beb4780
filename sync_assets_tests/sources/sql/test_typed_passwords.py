"""A password that is typed into the URL as it is goes to the URL's own server, or nowhere."""

import socket

import pytest

from sync_assets.errors import ConfigError, SyncError
from sync_assets_tests.sources.sql.servers import POSTGRES, ids, through

pytestmark = through(POSTGRES)


@pytest.fixture
def bystander():
    """The address of a listener that nothing may call."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def source_with(db, password, typed=None):
    db.table("id int", "1")
    url = db.user(password)
    db.run(f"GRANT USAGE ON SCHEMA {db.schema} TO {db.schema}", f"GRANT SELECT ON $.t TO {db.schema}")
    text = url.set(password="WORD").render_as_string(False).replace("WORD", typed or password)
    return db.source(url=text, settings={"connect_timeout": "2s"})


def test_a_password_that_holds_an_address_connects(db, bystander):
    assert ids(source_with(db, f"a@{bystander}/db?b")) == [1]


def test_one_that_reads_as_a_whole_url_is_refused(db, bystander):
    with pytest.raises(ConfigError, match="write @ as %40"):
        source_with(db, f"a@{bystander}/db?application_name=b").describe()


def test_a_wrong_password_of_one_letter_gets_a_readable_error(db):
    with pytest.raises(SyncError, match="password authentication failed.*Check the user and the password"):
        source_with(db, "right", typed="a").describe()

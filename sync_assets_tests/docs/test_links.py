"""Links between the pages, and from the code's messages to a page, lead somewhere."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from sync_assets_tests.docs.pages import PAGES, ROOT, anchors, links


def resolves(link, page):
    parts = urlsplit(link)
    target = page.parent / unquote(parts.path) if parts.path else page
    return target.exists() and (not parts.fragment or parts.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    local = [link for link in links(page) if not urlsplit(link).scheme]
    assert [link for link in local if not resolves(link, page)] == []


def test_pages_that_the_code_names_exist():
    files = [path for suffix in ("py", "yaml") for path in (ROOT / "sync_assets").rglob(f"*.{suffix}")]
    named = {
        link for path in files for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_text("utf-8"))
    }
    assert "docs/going-live.md" in named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []

"""The README and the pages of docs/, parsed as Markdown."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


@dataclass(frozen=True)
class Block:
    """A fenced block of code."""

    page: Path
    line: int
    language: str
    text: str
    comment: str
    """The words of the HTML comment that stands just before it, if one does."""

    def __str__(self):
        return f"{self.page.name}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    found = []
    for before, token in pairwise(_tokens(page)):
        if token.type == "fence":
            comment = re.fullmatch(r"\s*<!--(.*)-->\s*", before.content, re.DOTALL)
            words = comment[1].strip() if comment and before.type == "html_block" else ""
            found.append(Block(page, token.map[0] + 1, token.info.strip(), token.content, words))
    return found


def links(page):
    """Where the page's links and images point."""
    inline = [child for token in _tokens(page) for child in token.children or ()]
    return [
        child.attrs.get("href") or child.attrs["src"]
        for child in inline
        if child.type in ("link_open", "image")
    ]


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    found = set()
    for before, token in pairwise(_tokens(page)):
        if before.type == "heading_open":
            words = "".join(child.content for child in token.children)
            found.add(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    return found

"""The examples of docs/embedding.md, so that tests run what a reader copies."""

from sync_assets_tests.docs.pages import ROOT, blocks

BLOCKS = list(blocks(ROOT / "docs" / "embedding.md"))


def example(containing):
    [text] = [block.text for block in BLOCKS if containing in block.text]
    return text


def defined_by(containing):
    """The names that the Python example with this text in it defines."""
    names = {}
    exec(example(containing), names)
    return names

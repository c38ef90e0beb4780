"""The tutorial's commands are run as they stand on the page, in one shell, and print what the page shows.

Each `sh` block is run unless the comment before it begins "not run". No command of it may fail, unless that comment
is "exits with N". A `text` block shows lines that the `sh` block before it prints, apart from their times.
"""

import os
import re
from itertools import pairwise

from sync_assets.local.stack import down
from sync_assets_tests.deployment.processes import Family
from sync_assets_tests.docs.pages import DOCS, blocks

NEXT_BLOCK = "=== next block ==="


def without_what_varies(text):
    text = re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", "TIME", text)
    text = re.sub(r"\b(\d+m \d+s|\d+[ms])\b", "DURATION", text)
    text = re.sub("─+", "─", text)
    return "".join(f"\n{' '.join(line.split())}" for line in text.splitlines()) + "\n"


def test_the_tutorial_does_what_it_says(tmp_path, program):
    program("psql")
    page = blocks(DOCS / "tutorial.md")
    steps = [block for block in page if block.language == "sh" and not block.comment.startswith("not run")]
    script = """trap 'echo "exits with $?"' ERR\n""" + f"echo {NEXT_BLOCK}\n".join(
        step.text for step in steps
    )

    try:
        with Family(["bash", "-c", script], os.environ, tmp_path) as shell:
            shell.head.wait()
    finally:
        down(tmp_path / "stack")

    printed = dict(zip(steps, shell.output.split(NEXT_BLOCK), strict=True))
    for step, output in printed.items():
        failures = re.findall(r"^exits with \d+$", output, re.MULTILINE)
        assert failures == ([step.comment] if step.comment else []), f"{step}\n{output}"
    shown = [(step, block) for step, block in pairwise(page) if block.language == "text"]
    assert shown
    for step, block in shown:
        assert without_what_varies(block.text) in without_what_varies(printed[step]), (
            f"{block}\n{printed[step]}"
        )

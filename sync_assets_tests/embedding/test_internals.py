"""Only defs/internals.py may use what Dagster does not document."""

import ast
import re
from pathlib import Path

import dagster as dg
from dagster._annotations import is_public

import sync_assets

PACKAGE = Path(sync_assets.__file__).parent
PUBLIC_MODULES = {"dagster", "dagster_aws.s3"}
UNDOCUMENTED = {
    "step_context", "get_step_execution_context", "event_specific_data", "step_failure_data", "step_retry_data",
    "job_failure_data", "engine_event_data", "step_materialization_data", "asset_check_evaluation_data",
}  # fmt: skip


def undocumented_uses(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        modules = []
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules = [node.module or ""]
            if node.module == "dagster":
                modules += [f"dagster.{alias.name}" for alias in node.names if alias.name.startswith("_")]
        found += [name for name in modules if name.startswith("dagster") and name not in PUBLIC_MODULES]
        if isinstance(node, ast.Attribute) and is_undocumented(ast.unparse(node.value), node.attr):
            found.append(node.attr)
    return found


def is_undocumented(owner, name):
    if re.search(r"(^|[._])instance$", owner) and hasattr(dg.DagsterInstance, name):
        return not is_public(getattr(dg.DagsterInstance, name))
    return name in UNDOCUMENTED or (owner == "dg" and name.startswith("_"))


def test_no_other_file_uses_what_dagster_does_not_document():
    uses = {
        str(path.relative_to(PACKAGE)): undocumented_uses(path.read_text()) for path in PACKAGE.rglob("*.py")
    }

    assert {"dagster_shared.error", "all_logs", "step_failure_data"} <= set(uses.pop("defs/internals.py"))
    assert {path: found for path, found in uses.items() if found} == {}

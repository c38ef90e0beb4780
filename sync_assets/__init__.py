"""Dagster assets that keep Amazon Redshift equal to its sources.

Each name is imported when it is first used, so that the command line starts without Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sync_assets.defs.build import build_definitions
    from sync_assets.defs.component import SyncComponent
    from sync_assets.defs.specs.translator import SyncAsset, SyncTranslator

__all__ = ["SyncAsset", "SyncComponent", "SyncTranslator", "build_definitions"]

_MODULES = {
    "SyncAsset": "sync_assets.defs.specs.translator",
    "SyncComponent": "sync_assets.defs.component",
    "SyncTranslator": "sync_assets.defs.specs.translator",
    "build_definitions": "sync_assets.defs.build",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    # dg finds components by listing the module.
    return sorted({*globals(), *__all__})

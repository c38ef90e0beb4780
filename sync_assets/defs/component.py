"""The Dagster component, which puts a sync.yaml into a dg project."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import dagster as dg

from sync_assets.config.starter import starter_config
from sync_assets.defs.build import build_definitions
from sync_assets.defs.internals import TranslationFnResolver
from sync_assets.defs.specs.translator import SyncAsset, SyncTranslator
from sync_assets.errors import ConfigError
from sync_assets.model.names import suggest

if TYPE_CHECKING:
    from dagster_aws.s3 import S3Resource

_CONFIG_FILE = "sync.yaml"


class SyncScaffolder(dg.Scaffolder):
    """Writes defs.yaml, and a sync.yaml to start from unless the folder has one."""

    def scaffold(self, request: dg.ScaffoldRequest) -> None:
        dg.scaffold_component(request, {"path": _CONFIG_FILE})
        folder = request.target_path.parent if request.append else request.target_path
        if not (folder / _CONFIG_FILE).exists():
            text = starter_config(datetime.now(UTC), _source_name(folder.name))
            (folder / _CONFIG_FILE).write_text(text, encoding="utf-8")


def _source_name(folder_name: str) -> str:
    """The folder's name as a source's, so that two scaffolded components do not share one."""
    name = re.sub(r"[^a-z0-9]+", "_", folder_name.lower()).strip("_")
    return name if name[:1].isalpha() else f"source_{name}".rstrip("_")


@dg.scaffold_with(SyncScaffolder)
@dataclass
class SyncComponent(dg.Component, dg.Resolvable):
    """Keeps Amazon Redshift equal to the tables that a sync.yaml lists."""

    path: Annotated[
        str,
        dg.Resolver.default(description="The sync.yaml, relative to this file.", examples=[_CONFIG_FILE]),
    ]
    translation: Annotated[
        Callable[[dg.AssetSpec, SyncAsset], dg.AssetSpec] | None,
        TranslationFnResolver[SyncAsset](lambda asset: {"asset": asset}),
    ] = None
    s3: Annotated[
        dict[str, Any] | None,
        dg.Resolver.default(
            description="The settings of dagster-aws's S3Resource.", examples=[{"profile_name": "lake"}]
        ),
    ] = None

    def get_asset_spec(self, asset: SyncAsset) -> dg.AssetSpec:
        """Return the asset's spec, with `translation` applied. A subclass may change it further."""
        spec = SyncTranslator().get_asset_spec(asset)
        return self.translation(spec, asset) if self.translation else spec

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        folder = context.path.parent if context.path.is_file() else context.path
        return build_definitions(
            folder / Path(self.path).expanduser(),
            translator=_ComponentTranslator(self),
            s3=None if self.s3 is None else _s3_resource(self.s3),
        )


class _ComponentTranslator(SyncTranslator):
    def __init__(self, component: SyncComponent) -> None:
        self._component = component

    def get_asset_spec(self, asset: SyncAsset) -> dg.AssetSpec:
        return self._component.get_asset_spec(asset)


def _s3_resource(settings: dict[str, Any]) -> "S3Resource":
    from dagster_aws.s3 import S3Resource

    # The resource would ignore a misspelled setting.
    for name in settings.keys() - S3Resource.model_fields.keys():
        raise ConfigError(f"s3.{name} is no setting of S3Resource.{suggest(name, S3Resource.model_fields)}")
    return S3Resource(**settings)

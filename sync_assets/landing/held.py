"""A folder whose new files wait in memory, for a reading that may turn out not to be needed."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from sync_assets.landing.store import Folder, in_parallel
from sync_assets.model.manifest import File

HELD_BYTES = 32 * 2**20
"""Files past this much are written at once, so that memory stays flat."""


@dataclass
class _Held:
    files: dict[str, bytes] = field(default_factory=dict)
    size: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, name: str, data: bytes) -> bool:
        """Hold a file, and say whether there was room."""
        self.remove(name)
        with self._lock:
            if has_room := self.size + len(data) <= HELD_BYTES:
                self.files[name] = data
                self.size += len(data)
        return has_room

    def remove(self, name: str) -> bool:
        """Forget a file, and say whether it was held."""
        with self._lock:
            data = self.files.pop(name, None)
            self.size -= len(data or b"")
        return data is not None


@dataclass(frozen=True)
class HeldFolder(Folder):
    _held: _Held = field(default_factory=_Held)

    @classmethod
    def of(cls, folder: Folder) -> Self:
        return cls(folder.client, folder.bucket, folder.prefix)

    def put(self, name: str, data: bytes) -> str:
        """Hold a file if there is room. It then has no ETag until it is released."""
        return "" if self._held.add(name, data) else super().put(name, data)

    def get(self, name: str) -> bytes | None:
        return self._held.files[name] if name in self._held.files else super().get(name)

    def delete(self, names: Iterable[str]) -> None:
        super().delete([name for name in names if not self._held.remove(name)])

    def release(self, files: Iterable[File] = ()) -> tuple[File, ...]:
        """Write all that is held, and give these files with their ETags."""
        write, held = super().put, dict(self._held.files)
        etags = dict(zip(held, in_parallel(lambda name: write(name, held[name]), list(held)), strict=True))
        for name in held:
            self._held.remove(name)
        return tuple(file.model_copy(update={"etag": etags.get(file.name, file.etag)}) for file in files)

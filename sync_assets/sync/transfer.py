"""Moving rows from a source to S3, with reading, encoding and uploading side by side."""

import threading
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field

import pyarrow as pa
from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_when_event_set,
    wait_exponential,
)

from sync_assets.errors import SyncError, TransientError
from sync_assets.landing.checkpoint import Receipt
from sync_assets.landing.fit import fit
from sync_assets.landing.parts import PartWriter, with_lineage
from sync_assets.landing.store import Folder
from sync_assets.landing.uploads import Uploads
from sync_assets.model.manifest import Header
from sync_assets.sources.base import Batches, Keep, discard_evidence
from sync_assets.sync.readers import Reader
from sync_assets.sync.tail import Sieve, Stamps

SLICE_TRIES = 3
_PROGRESS_SECONDS = 15

Decorate = Callable[[pa.RecordBatch, int, int], pa.RecordBatch]
"""Takes a batch, its slice's index and the number of rows before it in that slice."""


@dataclass
class Transfer:
    reader: Reader
    header: Header
    folder: Folder
    slices: Sequence[str]
    decorate: Decorate | None = None
    keep_evidence: bool = True
    noted: Stamps = field(default_factory=dict)
    """The last tail, for a window that has one."""
    on_slice: Callable[[int, Receipt], None] | None = None
    _rows: dict[int, int] = field(default_factory=dict)
    _stop: threading.Event = field(default_factory=threading.Event)

    def run(self, landed: Mapping[int, Receipt]) -> Receipt:
        """Read each slice that is not `landed` yet, and return the files of all."""
        task = self.reader.task
        # The work is on other threads so that this one, where Dagster raises a termination, can cancel it.
        with ThreadPoolExecutor(self.reader.connections, "slice") as pool:
            try:
                running = {i: pool.submit(self._slice, i) for i in range(len(self.slices)) if i not in landed}
                while True:
                    finished, waiting = wait(running.values(), _PROGRESS_SECONDS, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    if not waiting:
                        break
                    task.logger.info(f"{task.table}: {sum(list(self._rows.values())):,} rows read so far.")
            except BaseException:
                self._stop.set()
                pool.shutdown(wait=False, cancel_futures=True)
                self.reader.cancel()
                raise
        receipts = [landed.get(i) or running[i].result() for i in range(len(self.slices))]
        unfit = sum((Counter(receipt.unfit) for receipt in receipts), Counter[str]())
        return Receipt(files=tuple(file for receipt in receipts for file in receipt.files), unfit=unfit)

    def _slice(self, index: int) -> Receipt:
        task = self.reader.task
        receipt: Receipt = Retrying(
            retry=retry_if_exception_type(TransientError),
            # With one slice there is nothing to save by it, and the whole step is retried instead.
            stop=stop_after_attempt(SLICE_TRIES if len(self.slices) > 1 else 1)
            | stop_when_event_set(self._stop),
            wait=wait_exponential(),
            before_sleep=lambda state: task.logger.warning(
                f"{task.table}: slice {index + 1} is read again: {state.outcome and state.outcome.exception()}"
            ),
            reraise=True,
        )(self._attempt, index)
        if self.on_slice:
            self.on_slice(index, receipt)
        return receipt

    def _attempt(self, index: int) -> Receipt:
        header, table = self.header, self.reader.task.table
        stem = f"{index:03d}-{uuid.uuid4().hex[:8]}"
        unfit: Counter[str] = Counter()
        self._rows[index] = 0
        with Uploads(self.folder) as uploads:
            rows, originals = (
                PartWriter(uploads, f"part-{stem}", "rows", self.reader.connections),
                PartWriter(uploads, f"originals/{stem}", "originals"),
            )
            notes = PartWriter(uploads, f"tail/{stem}", "tail")
            sieve = Sieve(header, self.noted, notes, len(self.slices)) if header.window.tail_end else None
            keep: Keep = uploads.add if self.keep_evidence else discard_evidence
            try:
                with closing(
                    _read_ahead(
                        self.reader.read(header.window, self.slices[index], keep, header.table_schema)
                    )
                ) as batches:
                    for read in batches:
                        if self._stop.is_set():
                            raise SyncError(f"{table}: the read was stopped.")
                        batch = sieve.sift(read) if sieve else read
                        batch, changed = fit(batch, header.table_schema, header.unfit_values, str(table))
                        if changed is not None:
                            unfit.update(changed.column("column").to_pylist())
                            originals.write(changed)
                        batch = with_lineage(batch, header.extraction_id, header.number)
                        rows.write(self.decorate(batch, index, self._rows[index]) if self.decorate else batch)
                        self._rows[index] += batch.num_rows
                rows.flush()
                originals.flush()
                notes.flush()
                return Receipt(files=tuple(uploads.files()), unfit=unfit)
            except Exception:
                uploads.discard()
                raise


def _read_ahead(batches: Batches) -> Generator[pa.RecordBatch, None, None]:
    """The same batches, with the next one being read while this one is used."""
    with ThreadPoolExecutor(1, "read") as pool:
        try:
            coming = pool.submit(next, batches, None)
            while (batch := coming.result()) is not None:
                coming = pool.submit(next, batches, None)
                yield batch
        finally:
            if isinstance(batches, Generator):
                pool.submit(batches.close)

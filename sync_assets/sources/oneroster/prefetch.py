"""A thread that fetches ahead of the one that lands and converts."""

import threading
from collections import deque
from collections.abc import Callable, Iterator

from sync_assets.sources.oneroster.client import Cancelled
from sync_assets.sources.oneroster.evidence import Exchange

_AHEAD_BYTES = 2 * 2**20
_AHEAD_RESPONSES = 8
_POLL_SECONDS = 0.1


class Prefetcher:
    """A thread that runs `job` at once. Iterating gives the responses that it put, then raises what it raised."""

    def __init__(self, job: Callable[["Prefetcher"], None], stop: threading.Event) -> None:
        self._stop = stop
        self._changed = threading.Condition()
        self._waiting: deque[Exchange] = deque()
        self._done = False
        self._error: BaseException | None = None
        threading.Thread(target=self._run, args=(job,), name="oneroster-fetch", daemon=True).start()

    def wait_for_room(self) -> None:
        """Wait until the consumer has caught up. `put` does not, so that nothing delays a page's confirmation."""
        with self._changed:
            self._wait(
                lambda: (
                    len(self._waiting) < _AHEAD_RESPONSES
                    and sum(len(exchange.response.body) for exchange in self._waiting) < _AHEAD_BYTES
                )
            )

    def put(self, exchange: Exchange) -> None:
        with self._changed:
            self._waiting.append(exchange)
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Exchange]:
        while True:
            with self._changed:
                self._wait(lambda: bool(self._waiting) or self._done)
                if not self._waiting:
                    break
                exchange = self._waiting.popleft()
                self._changed.notify_all()
            yield exchange
        if self._error:
            raise self._error

    def _run(self, job: Callable[["Prefetcher"], None]) -> None:
        try:
            job(self)
        except BaseException as error:
            self._error = error
        with self._changed:
            self._done = True
            self._changed.notify_all()

    def _wait(self, ready: Callable[[], bool]) -> None:
        while not self._stop.is_set():
            if self._changed.wait_for(ready, _POLL_SECONDS):
                return
        raise Cancelled

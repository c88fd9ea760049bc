"""Runs slow jobs off the executor's thread."""

import threading
from collections.abc import Callable


class Worker:
    """One thread, with room for one waiting job: a newer one takes its place.

    The thread is a daemon, so a job that hangs cannot keep the process alive.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._job: Callable[[], None] | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], None]) -> None:
        """Runs `job` next. It must handle its own errors."""
        with self._changed:
            self._job = job
            self._changed.notify()

    def close(self) -> None:
        """Drops any waiting job, and gives the running one a second to finish."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(1.0)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._job or self._closed)
                job, self._job = self._job, None
            if self._closed or job is None:
                return
            job()

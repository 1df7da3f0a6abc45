"""Writing the log without ever waiting for it."""

import contextlib
import os
import queue
import threading
from collections.abc import Callable

_MOST_WAITING_LINES = 5000
_LAST_LINES_SECONDS = 1.0  # that a stop waits for the log


class LogOutput:
    """A thread writes the lines, so a log that is full, closed or blocked costs only those lines."""

    def __init__(self, descriptor: int, report_loss: Callable[[int], None]) -> None:
        self._descriptor = descriptor
        self._report_loss = report_loss
        self._lines: queue.Queue[str | None] = queue.Queue(_MOST_WAITING_LINES)
        self._lost = 0
        self._line_is_cut = False
        self._thread = threading.Thread(target=self._write_all, name="log", daemon=True)
        self._thread.start()

    def write_line(self, line: str) -> None:
        try:
            self._lines.put_nowait(line)
        except queue.Full:
            self._lost += 1

    def close(self) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(None)
        self._thread.join(_LAST_LINES_SECONDS)

    def _write_all(self) -> None:
        while (line := self._lines.get()) is not None:
            try:
                self._write(line)
            except OSError:
                self._lost += 1
                continue
            if self._lost and self._lines.empty():
                lost, self._lost = self._lost, 0
                self._report_loss(lost)

    def _write(self, line: str) -> None:
        # Not through sys.stderr: a thread that is blocked there holds a lock, which Python needs in order to exit.
        data = (f"\n{line}\n" if self._line_is_cut else f"{line}\n").encode()
        while data:
            data = data[os.write(self._descriptor, data) :]
            self._line_is_cut = bool(data)

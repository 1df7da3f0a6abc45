"""The log: logfmt or JSON on standard error, one printable line for each entry."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Iterator
from typing import NoReturn

import structlog
from structlog import processors
from structlog.typing import EventDict

from shardwatch.outputs.terminal import printable
from shardwatch.polling.log_output import LogOutput

log = structlog.get_logger()

_REPEAT_SECONDS = 60.0


@contextlib.contextmanager
def logging_to_stderr(level: str, form: str) -> Iterator[None]:
    """Also takes in what libraries log and warn of, which would otherwise be written by the thread that said it."""
    # If we were started with standard error closed, its number may belong to a database connection by now.
    descriptor = sys.stderr.fileno() if sys.stderr else os.open(os.devnull, os.O_WRONLY)
    output = LogOutput(descriptor, lambda count: log.warning("some lines could not be logged", count=count))

    def write(_logger: object, _level: str, line: str) -> NoReturn:
        output.write_line(printable(line))
        raise structlog.DropEvent

    logfmt = processors.LogfmtRenderer(key_order=["time", "level", "event"])
    steps: list[structlog.typing.Processor] = [
        _RepeatedErrors(),
        processors.add_log_level,
        processors.TimeStamper("iso", key="time"),
        # Not structlog's richer tracebacks: they print local variables, the password among them.
        processors.format_exc_info,
        processors.JSONRenderer() if form == "json" else logfmt,
        write,  # type: ignore[list-item]  # after a renderer, a processor is given text
    ]
    filtering = structlog.make_filtering_bound_logger(level)
    structlog.configure(processors=steps, wrapper_class=filtering, cache_logger_on_first_use=True)
    logging.basicConfig(handlers=[_LibraryLines()], level=logging.WARNING)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        output.close()


class _LibraryLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Only the first line: asyncio goes on to print the objects involved, with whatever they hold.
        message = record.getMessage().partition("\n")[0]
        log.warning("a library reports trouble", library=record.name, message=message, exc_info=record.exc_info)


class _RepeatedErrors:
    """Lets one traceback of each kind through in a minute. Some causes, such as no descriptors, fail everything."""

    def __init__(self) -> None:
        self._logged_at: dict[tuple[str, object], float] = {}

    def __call__(self, _logger: object, _level: str, entry: EventDict) -> EventDict:
        if "exc_info" in entry:
            error = entry["exc_info"][1] if isinstance(entry["exc_info"], tuple) else entry["exc_info"]
            kind, now = (entry["event"], type(error)), time.monotonic()
            if kind in self._logged_at and now < self._logged_at[kind] + _REPEAT_SECONDS:
                raise structlog.DropEvent
            self._logged_at[kind] = now
        return entry

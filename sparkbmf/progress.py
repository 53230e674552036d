"""Progress of long work: a bar on the command line's terminal, plain log lines elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

log = logging.getLogger("sparkbmf")

_SECONDS_BETWEEN_LINES = 5.0
_bars_wanted = False


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a bar replaces sys.stderr to keep lines above itself.
        print(self.format(record), file=sys.stderr, flush=True)


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, _: object) -> None:
        if not self.given:
            self.given = True
            log.info("Compiling kernels for this machine; later runs find them ready")

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def reporting(quiet: bool) -> Iterator[None]:
    """Send progress to standard error. Libraries leave that to their caller's logging set-up."""
    global _bars_wanted
    handler, level = _Lines(), log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    _bars_wanted = not quiet and sys.stderr.isatty()
    try:
        with event.install_listener("numba:compile", _CompileNotice()):
            yield
    finally:
        _bars_wanted = False
        log.setLevel(level)
        log.removeHandler(handler)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Yield `advance(note="")`, to be called after each of about `total` steps."""
    with (_bar if _bars_wanted else _lines)(title, total) as advance:
        yield advance


@contextmanager
def _lines(title: str, total: int) -> Iterator[Callable[..., None]]:
    done, last_line = 0, time.monotonic()

    def advance(note: str = "") -> None:
        nonlocal done, last_line
        done += 1
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %d of %d%s", title, done, total, f", {note}" if note else "")

    yield advance


@contextmanager
def _bar(title: str, total: int) -> Iterator[Callable[..., None]]:
    global _bars_wanted
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = (*Progress.get_default_columns(), note_column)
    _bars_wanted = False  # steps within a step get no bar of their own
    try:
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=total, note="")
            yield lambda note="": bar.update(task, advance=1, note=note)
    finally:
        _bars_wanted = True

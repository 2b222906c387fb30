"""One line of progress for all the notebooks. Each executed notebook keeps its own messages."""

import re
import sys
import threading

from tqdm import tqdm

from zslkit.running.runner import NOT_REUSED

BAR = "{n} of {total} notebooks |{bar:13}| {elapsed}{postfix}"
RUN = re.compile(r"\[(\d+/\d+)\] ")
PLACE = re.compile(r"Starting \d+ runs (on .*)")
WORTH_SHOWING = re.compile(rf"(Warning: .*|^{NOT_REUSED} .*|^.* is now \S+\.bak$)")


class Progress:
    """Of what the kernels write to stderr, it counts the runs, and shows each warning once."""

    def __init__(self, notebooks: int) -> None:
        seconds = 0.5 if sys.stderr.isatty() else 30  # a log keeps every update
        self._bar = tqdm(total=notebooks, bar_format=BAR, mininterval=seconds, miniters=0)
        self._lock, self._said = threading.Lock(), set[str]()
        self._running, self._runs = dict[str, str](), 0

    def say(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._bar.write(line, file=sys.stderr)

    def read(self, notebook: str, text: str) -> None:
        with self._lock:
            self._running.setdefault(notebook, notebook)
            for line in text.splitlines():
                if run := RUN.match(line):
                    self._running[notebook], self._runs = f"{notebook} {run[1]}", self._runs + 1
                elif place := PLACE.match(line):
                    self.say(f"The runs are {place[1]}")
                elif message := WORTH_SHOWING.search(line):
                    self.say(message[0])
            self._show(0)

    def finish(self, notebook: str) -> None:
        with self._lock:
            del self._running[notebook]
            self._show(1)

    def close(self) -> None:
        self._bar.close()

    def _show(self, finished: int) -> None:
        parts = [f"{self._runs} new runs", *self._running.values()]
        self._bar.set_postfix_str(", ".join(parts), refresh=False)
        self._bar.update(finished)

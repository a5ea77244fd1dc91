"""Reads the log of one `nix build --log-format internal-json`, and reports it to a `Progress`."""

import json
import re
from collections import deque
from collections.abc import Callable
from typing import Any

from nixgen.host import console
from nixgen.nix.derivations import Derivation
from nixgen.nix.progress import Progress

_PREFIX = "@nix "
# From ActivityType and ResultType in Nix's logging.hh.
_FILE_TRANSFER, _ALL_BUILDS, _BUILD, _SUBSTITUTE, _WAITING = 101, 104, 105, 108, 111
_LOG_LINE, _PROGRESS = 101, 105
_WARNING_LEVEL = 1

_TAIL_LINES = 25
_DERIVATION = re.compile(r"/nix/store/[^\s'/]+\.drv")
# Nix says this of everything between a failure and the target.
_CONSEQUENCE = re.compile(r"\d+ dependenc(y|ies) (of derivation|failed)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class EventReader:
    def __init__(self, progress: Progress, is_built: Callable[[Derivation], bool]) -> None:
        self._progress, self._is_built = progress, is_built
        self._all_builds: int | None = None
        self._builds: dict[int, str] = {}
        self._transfers: set[int] = set()
        self._tails: dict[str, deque[str]] = {}

    def read(self, line: str) -> None:
        try:
            event = json.loads(line.removeprefix(_PREFIX)) if line.startswith(_PREFIX) else None
        except ValueError:
            event = None
        if event is None:
            console.say(line.rstrip("\n"))
        elif event["action"] == "start":
            self._start(event)
        elif event["action"] == "result":
            self._result(event)
        elif event["action"] == "stop" and event["id"] in self._builds:
            self._progress.finish(self._builds[event["id"]])
        elif event["action"] == "msg" and event["level"] <= _WARNING_LEVEL:
            self._message(_COLOUR.sub("", event["msg"]))

    def _start(self, event: dict[str, Any]) -> None:
        if event["type"] == _BUILD:
            path = self._builds[event["id"]] = event["fields"][0]
            self._tails[path] = deque(maxlen=_TAIL_LINES)
            self._progress.start(path, event["fields"][1])
        elif event["type"] == _ALL_BUILDS:
            self._all_builds = event["id"]
        elif event["type"] == _FILE_TRANSFER:
            self._transfers.add(event["id"])
        elif event["type"] == _SUBSTITUTE:
            console.say(f"Taking {event['fields'][0].partition('-')[2]} from a binary cache")
        elif event["type"] == _WAITING:
            console.say(re.sub(r"/nix/store/\w+-", "", _COLOUR.sub("", event["text"])))

    def _result(self, event: dict[str, Any]) -> None:
        if event["type"] == _LOG_LINE and event["id"] in self._builds:
            self._tails[self._builds[event["id"]]].append(event["fields"][0])
        elif event["type"] == _PROGRESS and event["id"] in self._transfers:
            self._progress.receive((id(self), event["id"]), event["fields"][0])
        elif event["type"] == _PROGRESS and event["id"] == self._all_builds:
            # Nix 2.8 and 2.26 say that a build which was asked for by name has stopped only when
            # all have. Until then they only count those that are done.
            for derivation in filter(self._is_built, self._progress.running()):
                self._progress.finish(derivation.path)

    def _message(self, text: str) -> None:
        if _CONSEQUENCE.search(text):
            return
        # In this format, Nix leaves the end of a failed build's log out of its error.
        named = _DERIVATION.search(text)
        tail = self._tails.get(named[0], ()) if named and "log lines" not in text else ()
        console.say("\n".join([text, *(f"       > {line}" for line in tail)]))

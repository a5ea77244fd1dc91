"""The estimate before a long compile, and how Nix's errors are passed on."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from nixgen.host import console
from nixgen.nix.derivations import Derivation
from nixgen.nix.events import EventReader
from nixgen.nix.progress import Progress
from nixgen.recipes.libraries import library_recipe

PATH = "/nix/store/hash-nccl-2.29.7.drv"
NCCL = Derivation(
    PATH, {}, {}, [], "", "/nix/store/hash-nixgen-step-python/", ["steps.compile.build_library"]
)


def read(progress, *events):
    reader = EventReader(progress, is_built=lambda _: False)
    for event in events:
        reader.read(f"@nix {json.dumps(event)}\n")


@pytest.mark.parametrize(
    ("jobs", "estimate"),
    [
        (1, ", which takes roughly 2 hours with 1 job"),
        (8, ", which takes roughly 18 minutes with 8 jobs"),
        (128, ""),
    ],
)
def test_a_long_compile_starts_with_an_estimate(capsys, jobs, estimate):
    minutes = {NCCL.name: library_recipe("nccl").cpu_minutes(3)}
    start = {"action": "start", "id": 1, "type": 105, "fields": [PATH, "", 1, 1]}
    read(Progress([NCCL], {}, minutes, jobs), start)
    assert capsys.readouterr().err == f"Compiling nccl-2.29.7 (1 of 1){estimate}\n"


def test_the_live_display_can_refresh_while_a_line_is_printed(monkeypatch):
    progress, seen, pool = Progress([NCCL]), [], ThreadPoolExecutor(1)
    monkeypatch.setattr(
        console, "say", lambda _: seen.extend(pool.submit(progress.running).result(30))
    )
    progress.start(PATH)
    assert seen == [NCCL]


def test_a_failure_gets_the_end_of_its_log_and_not_its_consequences(capsys):
    read(
        Progress([]),
        {"action": "start", "id": 1, "type": 105, "fields": [PATH, "", 1, 1]},
        {"action": "result", "id": 1, "type": 101, "fields": ["no space"]},
        {"action": "msg", "level": 3, "msg": "these 2 derivations will be built"},
        {
            "action": "msg",
            "level": 0,
            "msg": f"error: builder for '\x1b[35;1m{PATH}\x1b[0m' failed",
        },
        {"action": "msg", "level": 0, "msg": "error: 1 dependencies of derivation 'x' failed"},
    )
    assert capsys.readouterr().err == f"error: builder for '{PATH}' failed\n       > no space\n"

"""Downloads beside a build. Left to itself, Nix gives each download one of the few build slots."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from nixgen.host.signals import terminate_children
from nixgen.net.download import AT_ONCE
from nixgen.nix.build import Run
from nixgen.nix.derivations import Derivation
from nixgen.nix.jobs import final_derivations

# Fewer are not worth another call of Nix.
_FEWEST_APART = 4


def download_and_unpack(
    run: Run,
    pending: Sequence[Derivation],
    by_user: Sequence[Derivation],
    fetch_as_user: Callable[[Sequence[Derivation]], None],
) -> list[Derivation]:
    """Does the downloads among `pending`, unpacks them as they arrive, and returns what is left."""
    by_nix = [one for one in pending if one.is_file_download and one not in by_user]
    if len(by_user) + len(by_nix) < _FEWEST_APART:
        fetch_as_user(by_user)
        return [derivation for derivation in pending if derivation not in by_user]
    progress = run.progress

    def download() -> None:
        # Wheels go last, as nothing can be done with them until the rest is installed.
        for are_wheels in (False, True):
            fetch_as_user([one for one in by_user if one.name.endswith(".whl") == are_wheels])
            if paths := [one.path for one in by_nix if one.name.endswith(".whl") == are_wheels]:
                run.nix_build(run.all_outputs(paths), "--no-link", "--max-jobs", str(AT_ONCE))
                for path in paths:
                    progress.finish(path)

    def unpack() -> None:
        with progress.changed:
            ready = _ready(pending, progress.finished)
        if ready:
            run.nix_build(run.all_outputs(final_derivations(ready)), "--no-link")
        for derivation in ready:
            progress.finish(derivation.path)

    # Not in a `with`, which after a failure would wait for a download that cannot be interrupted.
    downloading = ThreadPoolExecutor(1).submit(download)
    downloading.add_done_callback(lambda _: progress.finish("all downloads"))
    try:
        while run.nix.can_run_twice_at_once:
            with progress.changed:
                progress.changed.wait_for(
                    lambda: downloading.done() or _ready(pending, progress.finished)
                )
            if downloading.done():
                break
            unpack()
        downloading.result()
    except BaseException:
        run.abandoned.set()
        terminate_children()
        raise
    # Nix builds in the order of names, and would pack layers before a compile has its inputs.
    if any(derivation.is_compile for derivation in pending):
        unpack()
    return [derivation for derivation in pending if derivation.path not in progress.finished]


def _ready(pending: Sequence[Derivation], finished: set[str]) -> list[Derivation]:
    """The steps that need no more downloads. `pending` has each after its inputs.

    Packing is left for the time of the compiles, which seldom keep every core busy.
    """
    waiting = {derivation.path for derivation in pending} - finished
    ready = []
    for derivation in pending:
        is_step = derivation.is_nixgens and not (
            derivation.is_fetch or derivation.is_compile or derivation.is_layer
        )
        if is_step and derivation.path in waiting and waiting.isdisjoint(derivation.inputs):
            waiting.remove(derivation.path)
            ready.append(derivation)
    return ready

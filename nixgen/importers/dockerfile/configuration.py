"""The instructions that set the image's configuration, and change no file."""

import re

from nixgen.importers.dockerfile import secrets
from nixgen.importers.dockerfile.ledger import Step
from nixgen.importers.dockerfile.stage import Stage, absolute
from nixgen.importers.dockerfile.words import Expander


def configure(stage: Stage, step: Step, expander: Expander) -> None:
    instruction, draft = step.instruction, stage.draft
    match instruction.keyword:
        case "WORKDIR":
            stage.folder = absolute(expander.word(instruction.value), stage.folder)
            draft.set(("image", "workdir"), stage.folder, step)
            step.needless("a later WORKDIR replaces it")
        case "USER":
            stage.user, stage.user_step = expander.word(instruction.value).partition(":")[0], step
            step.needless("root is the default, and only the last USER counts")
        case "EXPOSE":
            for port in expander.words(instruction.value):
                if found := re.fullmatch(r"(?i)(\d{1,5})(/tcp)?", port):
                    draft.add(("image", "expose"), int(found[1]), step)
                else:
                    step.leave(f"image.expose takes single TCP ports, not {port}")
        case "CMD" | "ENTRYPOINT" if any(
            map(secrets.holds_secret, [instruction.value, " ".join(instruction.exec_form or ())])
        ):
            draft.remove("image", instruction.keyword.lower())
            step.leave(secrets.REASON)
        case "CMD" | "ENTRYPOINT":
            words = instruction.exec_form
            words = [*stage.shell, instruction.value] if words is None else words
            draft.set(
                ("image", instruction.keyword.lower()),
                list(map(secrets.without_credentials, words)),
                step,
            )
        case "MAINTAINER":
            draft.set(
                ("image", "labels", "org.opencontainers.image.authors"), instruction.value, step
            )
        case "SHELL":
            stage.shell = tuple(instruction.exec_form or stage.shell)
            step.needless("it chooses the shell of Docker's build")
        case keyword:
            step.leave(f"the manifest has no key for {keyword}")

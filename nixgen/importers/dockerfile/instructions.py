"""Follows a Dockerfile's instructions through its stages."""

import re
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from attrs import Factory, define

from nixgen.errors import refusal
from nixgen.importers.dockerfile import copying, secrets, variables
from nixgen.importers.dockerfile.bases import apply_base
from nixgen.importers.dockerfile.commands import interpret
from nixgen.importers.dockerfile.configuration import configure
from nixgen.importers.dockerfile.ledger import Ledger, Outcome, Step
from nixgen.importers.dockerfile.limits import Budget, LimitError
from nixgen.importers.dockerfile.parser import Instruction
from nixgen.importers.dockerfile.shell import Shell
from nixgen.importers.dockerfile.stage import Stage
from nixgen.importers.dockerfile.words import Expander
from nixgen.stack.platforms import DEFAULT_PLATFORM

_PLATFORM = {
    f"{side}{name}": value
    for side in ("TARGET", "BUILD")
    for name, value in (
        ("PLATFORM", f"linux/{DEFAULT_PLATFORM.oci}"),
        ("OS", "linux"),
        ("ARCH", DEFAULT_PLATFORM.oci),
    )
}
_REFERENCE = re.compile(r"\$\{?(\w+)\b(?!:?[-+])")
_PAIR = re.compile(r"""(?:\\.|'[^']*+'|"(?:\\.|[^"\\])*+"|\$\{[^}]*+\}|\S)+""")


@define
class _StageRecord:
    stage: Stage
    first_step: int
    uses: set[int] = Factory(set)
    """The stages that it starts from or takes files from."""
    is_lost: bool = False
    """Whether something that the image copies from this stage could not be carried over."""


@define
class Interpreter:
    root: Path
    given: Mapping[str, str]
    passwords: set[str]
    ignored: list[str]
    budget: Budget = Factory(Budget)
    ledger: Ledger = Factory(Ledger)
    declared: set[str] = Factory(lambda: set(_PLATFORM))
    _globals: dict[str, str] = Factory(lambda: dict(_PLATFORM))
    _stages: list[_StageRecord] = Factory(list)
    _names: dict[str, int] = Factory(dict)

    def run(self, instructions: list[Instruction]) -> Stage:
        """Returns the last stage, which is the image."""
        for instruction in instructions:
            try:
                if instruction.keyword == "FROM":
                    self._start_stage(instruction)
                elif instruction.keyword == "ARG":
                    self._declare(instruction)
                else:
                    self._apply(instruction, self._stages[-1].stage)
            except LimitError as error:
                raise refusal(instruction.line, str(error), "Simplify it.") from None
            except (ValueError, OSError) as error:
                # Raised by the libraries that parse URLs, versions, numbers and paths.
                detail = error.strerror if isinstance(error, OSError) else str(error)
                cause = f"a value here cannot be read: {str(detail).partition(':')[0]}"
                raise refusal(instruction.line, cause, "Correct it.") from None
            except RecursionError:
                raise refusal(
                    instruction.line, "this is nested too deeply", "Flatten it."
                ) from None
        return self._stages[-1].stage

    def leave_lost_stages(self) -> None:
        """Marks the steps of unused stages as needless, and those of lost stages as left out."""
        used = {len(self._stages) - 1}
        ends = [*(record.first_step for record in self._stages[1:]), len(self.ledger.steps)]
        for number, record in reversed(list(enumerate(self._stages))):
            used |= record.uses if number in used else set()
            for step in self.ledger.steps[record.first_step : ends[number]]:
                is_idle = (
                    step.outcome is Outcome.NEEDLESS and step.needless_because == Step.REPLACED
                )
                if number not in used:
                    step.former_reasons, step.left_because = step.left_because, []
                    step.needless("the last stage does not use this one")
                elif is_idle and record.is_lost:
                    step.leave("it serves a COPY --from that is not carried over")

    def _start_stage(self, instruction: Instruction) -> None:
        first_step, step = len(self.ledger.steps), self.ledger.step(instruction)
        match Expander(self._globals, self.budget, instruction.escape).words(instruction.value):
            case [base] if _is_reference(base):
                names = []
            case [base, word, name] if word.lower() == "as" and _is_reference(base):
                names = [name.lower()]
            case _:
                way_out = "Write FROM IMAGE [AS NAME], and give each ARG in it a --build-arg."
                raise refusal(instruction.line, "this names no image", way_out)
        if (parent := self._names.get(base.lower())) is None:
            record = _StageRecord(Stage(self.root, self.ignored, self.budget), first_step)
            apply_base(record.stage, base, step)
        else:
            record = _StageRecord(self._stages[parent].stage.derived(), first_step, {parent})
            step.needless("a manifest has no stages")
        if any("arm" in platform for platform in instruction.flag("platform")):
            step.leave(f"nixgen builds for {DEFAULT_PLATFORM.title} only")
        self._names |= dict.fromkeys([*names, str(len(self._stages))], len(self._stages))
        self._stages.append(record)

    def _declare(self, instruction: Instruction) -> None:
        stage = self._stages[-1].stage if self._stages else None
        known = stage.arguments if stage else self._globals
        expander = Expander(stage.variables if stage else known, self.budget, instruction.escape)
        for pair in _PAIR.findall(instruction.value):
            name, equals, default = pair.partition("=")
            self.declared.add(name)
            value = self.given.get(
                name, expander.word(default) if equals else self._globals.get(name)
            )
            is_secret = self._masked_if_secret(name, default) == secrets.SECRET
            step = self.ledger.step(instruction, f"ARG {name if is_secret else pair}")
            step.needless("an ARG's value is written where it is used")
            if value is not None:
                known[name] = self._masked_if_secret(name, value)
            if stage and value and name == "TORCH_CUDA_ARCH_LIST":
                variables.set_archs(stage, value, step)

    def _masked_if_secret(self, name: str, value: str) -> str:
        is_secret = name in self.passwords or secrets.is_secret(name, value)
        return secrets.SECRET if value and is_secret else value

    def _apply(self, instruction: Instruction, stage: Stage) -> None:
        expander = Expander(stage.variables, self.budget, instruction.escape)
        if instruction.keyword in ("ENV", "LABEL"):
            self._assign(instruction, stage, expander)
        elif instruction.keyword == "RUN":
            self._run(instruction, stage, expander)
        elif instruction.keyword in ("COPY", "ADD"):
            step = self.ledger.step(instruction)
            source = self._used(expander.word("".join(instruction.flag("from"))))
            copying.copy(stage, source.stage if source else None, step, expander)
            if source and step.left_because:
                source.is_lost = True
        else:
            configure(stage, self.ledger.step(instruction), expander)

    def _used(self, name: str) -> _StageRecord | None:
        number = self._names.get(name.lower())
        if number is None or number == len(self._stages) - 1:
            return None
        self._stages[-1].uses.add(number)
        return self._stages[number]

    def _assign(self, instruction: Instruction, stage: Stage, expander: Expander) -> None:
        keyword, pairs = instruction.keyword, _PAIR.findall(instruction.value)
        if "=" not in pairs[0]:
            pairs = [re.sub(r"\s+", "=", instruction.value, count=1)]
        for pair in pairs:
            key, equals, text = pair.partition("=")
            if not equals:
                raise refusal(instruction.line, f"this {keyword} lacks a `=`", "Write NAME=value.")
            name, written = expander.word(key), expander.word(text)
            value = self._masked_if_secret(name, secrets.without_credentials(written))
            if secrets.has_fixed_login(written):
                value = secrets.SECRET
            shown = name if value == secrets.SECRET else pair
            step = self.ledger.step(instruction, f"{keyword} {shown}")
            if value != secrets.SECRET and secrets.without_credentials(written) != written:
                step.differs("the login is taken out of the address")
            for unset in _REFERENCE.findall(text):
                if unset not in expander.variables and not unset.endswith("PATH"):
                    step.differs(f"${unset} is taken as empty, though a base image may set it")
            if keyword == "ENV":
                stage.env[name] = value
                variables.export(stage, name, value, step)
            elif value == secrets.SECRET:
                step.leave(secrets.REASON)
            else:
                stage.draft.set(("image", "labels", name), value, step)

    def _run(self, instruction: Instruction, stage: Stage, expander: Expander) -> None:
        first_step, mounted = len(self.ledger.steps), []
        for mount in instruction.flag("mount"):
            options = dict(part.partition("=")[::2] for part in expander.word(mount).split(","))
            source = self._used(options.get("from", ""))
            mounted += copying.mount(stage, source.stage if source else None, options)
        known = {"HOME": stage.home} | stage.variables
        shell = Shell(
            instruction, self.ledger, self.budget, partial(interpret, stage), known, stage.folder
        )
        if (script := _script(instruction)) is None:
            bodies = (heredoc.body for heredoc in instruction.heredocs)
            step = self.ledger.step(instruction, "\n".join([instruction.text, *bodies]))
            step.leave("it is not a shell script")
        else:
            shell.run(script)
        for item in mounted:
            item.kept = False
        if len(self.ledger.steps) == first_step:
            self.ledger.step(instruction).needless("it changes no file")


def _is_reference(image: str) -> bool:
    return bool(re.fullmatch(r"\w[\w./:@-]*(?<![:/-])", image))


def _script(instruction: Instruction) -> str | None:
    if (words := instruction.exec_form) is not None:
        return shlex.join(words)
    heredocs = instruction.heredocs
    if len(heredocs) == 1 and re.fullmatch(
        r"(\S*sh( -\w+)* )?<<\S+( \S*sh\b.*)?", instruction.value
    ):
        is_other = re.match(r"#!(?!.*sh\b)", heredocs[0].body)
        return None if is_other else heredocs[0].body
    return "\n".join([instruction.value, *(f"{h.body}{h.name}" for h in heredocs), ""])

"""Records the outcome of each instruction, and of each command in it."""

from collections import Counter
from enum import Enum
from typing import ClassVar

from attrs import Factory, define

from nixgen.importers.dockerfile.parser import Instruction


class Outcome(Enum):
    CARRIED = "carried over"
    NEEDLESS = "not needed in a Nix image"
    LEFT = "left as a comment"


@define(eq=False)
class Step:
    """One command, one variable of an ENV, or a whole instruction of another kind."""

    REPLACED: ClassVar = "what it makes is replaced or removed later, or stays in a build stage"

    instruction: Instruction
    text: str
    in_draft: bool = False
    needless_because: str = REPLACED
    left_because: list[str] = Factory(list)
    former_reasons: list[str] = Factory(list)
    """Why it was left as a comment, before its stage turned out to be unused."""
    differences: list[str] = Factory(list)
    floating: str | None = None
    """What this step left unpinned, if the draft had to pick a version for it."""

    def needless(self, reason: str) -> None:
        self.needless_because = reason

    def leave(self, reason: str) -> None:
        if reason not in self.left_because:
            self.left_because.append(reason)

    def differs(self, how: str) -> None:
        if how not in self.differences:
            self.differences.append(how)

    @property
    def outcome(self) -> Outcome:
        if self.left_because:
            return Outcome.LEFT
        return Outcome.CARRIED if self.in_draft else Outcome.NEEDLESS


@define
class Ledger:
    steps: list[Step] = Factory(list)

    def step(self, instruction: Instruction, text: str | None = None) -> Step:
        self.steps.append(Step(instruction, text or instruction.text))
        return self.steps[-1]

    def counts(self) -> Counter[Outcome]:
        """Counts instructions by outcome. One counts as left if any part of it was."""
        by_instruction: dict[Instruction, set[Outcome]] = {}
        for step in self.steps:
            by_instruction.setdefault(step.instruction, set()).add(step.outcome)
        order = (Outcome.LEFT, Outcome.CARRIED, Outcome.NEEDLESS)
        return Counter(min(outcomes, key=order.index) for outcomes in by_instruction.values())

    def summary(self) -> list[str]:
        counts = self.counts()
        carried = counts[Outcome.CARRIED]
        needed = carried + counts[Outcome.LEFT]
        parts = ", ".join(f"{counts[outcome]} {outcome.value}" for outcome in Outcome)
        share = f" ({100 * carried // needed}%)" if needed else ""
        return [
            f"Instructions: {counts.total()}, of which {parts}.",
            f"Carried over whole: {carried} of the {needed} that are needed{share}.",
        ]

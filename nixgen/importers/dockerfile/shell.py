"""Follows the script of a RUN: its variables, folders and the branches that can be decided."""

import fnmatch
import re
from collections.abc import Callable
from typing import Final, Literal

from attrs import Factory, define, evolve
from tree_sitter import Node

from nixgen.importers.dockerfile import secrets
from nixgen.importers.dockerfile.conditions import evaluate
from nixgen.importers.dockerfile.ledger import Ledger, Step
from nixgen.importers.dockerfile.limits import DEEPEST, Budget, LimitError
from nixgen.importers.dockerfile.parser import Instruction
from nixgen.importers.dockerfile.stage import Command, absolute
from nixgen.importers.dockerfile.syntax import Link, parse, pipelines_in, redirected, text_of
from nixgen.importers.dockerfile.words import UNKNOWN, Expander

_UNDECIDED = "whether it runs depends on something that only a build would show"
_ASSUMED: Final = "assumed"
Status = bool | Literal["assumed"] | None
"""Whether something succeeds: "assumed" for an ordinary command, None if only a build can tell."""

# Commands that are run for their status.
_PROBE = re.compile(
    r"(which|command -v|type|hash|e?grep|id|getent|nvidia-smi|dpkg -[sl]|dpkg-query"
    r"|(\S+ -m )?pip\S* show)( |$)"
)
# What follows a `||` to ignore a failure, or to report it.
_HANDLES_FAILURE = re.compile(
    r"""(?:[\s(){};&:]|true\b|false\b|exit\b(?!\s+0)[ \d$?]*+
    |echo\b(?:"[^"`]*+"|'[^']*+'|>&2|[^"'`;&|>()\n])*+)++""",
    re.VERBOSE,
)


@define
class Shell:
    instruction: Instruction
    ledger: Ledger
    budget: Budget
    interpret: Callable[[list[Command]], None]
    """Called with each pipeline that would run."""
    variables: dict[str, str]
    folder: str
    exported: dict[str, str] = Factory(dict)
    earlier_folders: list[str] = Factory(list)
    has_exited: bool | None = False
    depth: int = 0

    def run(self, script: str) -> None:
        program = parse(script)
        if program.has_error:
            self.ledger.step(self.instruction, script).leave("its shell syntax could not be read")
        else:
            self._sequence([program])

    @property
    def _expander(self) -> Expander:
        return Expander(self.variables | {"PWD": self.folder}, self.budget, folder=self.folder)

    def _subshell(self) -> "Shell":
        return evolve(self, variables=dict(self.variables), exported=dict(self.exported))

    def _sequence(self, nodes: list[Node], as_condition: bool = False) -> Status:
        if self.depth > DEEPEST:
            raise LimitError(f"this is nested too deeply: more than {DEEPEST} levels")
        self.depth += 1
        status: Status = True
        pipelines = pipelines_in(nodes)
        self.budget.spend(commands=sum(map(len, pipelines)) or 1)
        last_other = max((n for n, p in enumerate(pipelines) if p[0].operator != "&&"), default=0)
        for index, pipeline in enumerate(pipelines):
            operator, text = pipeline[0].operator, " | ".join(link.text for link in pipeline)
            if status is None and operator == "&&" and nodes[0].type == "program":
                # A test that only `&&` follows must hold, or Docker's build would have failed.
                status = index > last_other or None
            if self.has_exited is not False:
                self._skip(text, undecided=self.has_exited is None)
            elif operator == "||" and status in (None, _ASSUMED) and not as_condition:
                if _HANDLES_FAILURE.fullmatch(text):
                    self.ledger.step(self.instruction, text).needless("it only handles a failure")
                else:
                    self._skip(text, undecided=True)
                status = _ASSUMED
            elif operator != ";" and status is None:
                self._skip(text, undecided=True)
            elif operator != ";" and bool(status) != (operator == "&&"):
                self._skip(text, undecided=False)
            else:
                status = self._pipeline(pipeline, text, as_condition)
        self.depth -= 1
        return status

    def _skip(self, part: str | list[Node], undecided: bool) -> None:
        if not isinstance(part, str):
            part = " ".join(text_of(node) for node in part if node.type != "comment")
        self.budget.spend(len(part))
        if part and undecided:
            self.ledger.step(self.instruction, part).leave(_UNDECIDED)
            # An exit with an error was not taken, or Docker's build would have failed.
            if re.search(r"(^|[\s;&|{])exit( +0\b| *($|[;&|}\n]))", part):
                self.has_exited = None
        elif part:
            step = self.ledger.step(self.instruction, part)
            step.needless("it would not run, with these build arguments")

    def _pipeline(self, links: list[Link], text: str, as_condition: bool) -> Status:
        node = links[0].node
        if len(links) == 1 and node.type != "command":
            return self._compound(node, links[0].redirects, as_condition)
        self.budget.spend(len(text))
        step = Step(self.instruction, text)
        commands = [self._command(link, step) for link in links]
        words = commands[0].words
        if len(commands) == 1 and words[:1] in (["test"], ["true"], ["false"]):
            return evaluate(words[1:]) if words[0] == "test" else words[0] == "true"
        if as_condition:
            return None
        if len(commands) == 1 and words[:1] == ["exit"]:
            self.has_exited = True
            if words[1:] not in ([], ["0"], ["$?"]):
                self.ledger.step(self.instruction, text).leave("the script would fail here")
                return False
        elif len(commands) > 1 or not self._builtin(words):
            self.ledger.steps.append(step)
            self.interpret(commands)
        return None if _PROBE.match(" ".join(commands[-1].words)) else _ASSUMED

    def _builtin(self, words: list[str]) -> bool:
        match words:
            case ["popd"] | ["cd", "-"] if self.earlier_folders:
                self.folder = self.earlier_folders.pop()
            case ["cd" | "pushd", *rest]:
                self.earlier_folders.append(self.folder)
                home = self.variables.get("HOME", ".")
                self.folder = absolute(rest[-1] if rest else home, self.folder)
            case [program, *flags, script] if (
                re.fullmatch(r"(.*/)?(ba)?sh", program) and flags and flags[-1].endswith("c")
            ):
                self._subshell().run(script)
            case [] | ["set" | ":", *_]:
                pass
            case _:
                return False
        return True

    def _compound(self, node: Node, redirects: list[Node], as_condition: bool) -> Status:
        inner = node.named_children
        match "redirected" if redirects and node.type == "subshell" else node.type:
            case "variable_assignment" | "variable_assignments" | "declaration_command":
                for child in inner if node.type != "variable_assignment" else [node]:
                    self._assign(child, exports=text_of(node).startswith("export"))
            case "unset_command":
                for name in map(text_of, inner):
                    self.variables.pop(name, None)
                    self.exported.pop(name, None)
            case "test_command":
                condition = text_of(node).strip("[] ")
                if text_of(node).startswith("[["):
                    # There, an empty variable stays a word.
                    condition = re.sub(r"(^|\s)\$", r'\1""$', condition)
                return evaluate(self._expander.words(condition))
            case "negated_command":
                status = self._sequence(inner, as_condition)
                return None if status in (None, _ASSUMED) else not status
            case "subshell":
                return self._subshell()._sequence(node.children, as_condition)
            case "compound_statement" if node.children[0].type == "{":
                return self._sequence(node.children, as_condition)
            case "if_statement":
                self._branch(node.children, node)
            case "case_statement":
                self._case(node)
            case "for_statement":
                self._loop(node)
            case _:
                text = " ".join(map(text_of, [node, *redirects]))
                self.ledger.step(self.instruction, text).leave("nixgen does not follow this syntax")
        return None if as_condition else _ASSUMED

    def _assign(self, node: Node, exports: bool) -> None:
        name, equals, text = text_of(node).partition("=")
        if equals:
            value = self._expander.word(text)
            self.variables[name] = secrets.SECRET if secrets.is_secret(name, value) else value
        if name in self.variables and (exports or name in self.exported):
            self.exported[name] = self.variables[name]

    def _branch(self, parts: list[Node], whole: Node) -> None:
        then = [part.type for part in parts].index("then")
        others = [part for part in parts if part.type in ("elif_clause", "else_clause")]
        body = [part for part in parts[then:] if part.is_named and part not in others]
        status = self._sequence(parts[:then], as_condition=True)
        if status is None:
            self._skip([whole], undecided=True)
            return
        if len(others) > DEEPEST:
            raise LimitError(f"this `if` has more than {DEEPEST} branches")
        self._skip(others if status else body, undecided=False)
        if status:
            self._sequence(body)
        elif others and others[0].type == "elif_clause":
            self._branch([*others[0].children, *others[1:]], whole)
        else:
            self._sequence(others)

    def _case(self, node: Node) -> None:
        subject, *items = node.named_children
        value = self._expander.word(text_of(subject))
        if UNKNOWN in value:
            self._skip([node], undecided=True)
            return
        taken = False
        for item in items:
            patterns = item.children_by_field_name("value")
            words = (self._expander.word(text_of(pattern)) for pattern in patterns)
            if not taken and any(fnmatch.fnmatchcase(value, word) for word in words):
                taken = True
                self._sequence([child for child in item.named_children if child not in patterns])
            else:
                self._skip([item], undecided=False)

    def _loop(self, node: Node) -> None:
        values = self._expander.words(" ".join(map(text_of, node.children_by_field_name("value"))))
        if any(UNKNOWN in value or "*" in value for value in values):
            self._skip([node], undecided=True)
            return
        for value in values:
            self.variables[text_of(node.named_children[0])] = value
            self._sequence(node.children_by_field_name("body"))

    def _command(self, link: Link, step: Step) -> Command:
        expander, subshell = self._expander, self._subshell()
        parts = link.node.named_children if link.node.type == "command" else []
        words = [] if parts else [UNKNOWN]
        for part in parts:
            if part.type == "variable_assignment":
                subshell._assign(part, exports=True)
            elif not part.type.endswith("_redirect"):
                words += expander.words(text_of(part))
        command = Command(words, step, self.folder, subshell.exported)
        for redirect in [*link.node.children_by_field_name("redirect"), *link.redirects]:
            command = redirected(command, redirect, expander)
        return command

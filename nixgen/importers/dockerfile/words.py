"""Quotes, escapes and variables in words, as Docker and the shell read them."""

import fnmatch
import re
from collections.abc import Iterator, Mapping

from attrs import frozen

from nixgen.importers.dockerfile.limits import Budget, check_value
from nixgen.stack.platforms import DEFAULT_PLATFORM

UNKNOWN = "\0"
"""A placeholder for text that only running the build would give. No manifest can contain it."""

# Past this nesting, a `${` or a `$(` matches alone, and is unknown.
_LEVELS = 8
_PARAMETER = r"\$" + r"\{(?:[^{}]|" * _LEVELS + "(?!)" + r")*+\}" * _LEVELS + r"|\$\w+|\$\{"
_SUBSTITUTION = r"\$" + r"\((?:[^()]|" * _LEVELS + "(?!)" + r")*+\)" * _LEVELS + r"|`[^`]*+`|\$\("
_OUTPUTS = {
    "nproc": "1",
    "nproc --all": "1",
    "uname": "Linux",
    "uname -s": "Linux",
    "uname -m": DEFAULT_PLATFORM.machine,
    "uname -p": DEFAULT_PLATFORM.machine,
    "arch": DEFAULT_PLATFORM.machine,
    "dpkg --print-architecture": DEFAULT_PLATFORM.debian,
}


@frozen
class Expander:
    variables: Mapping[str, str]
    budget: Budget
    escape: str = "\\"
    folder: str | None = None
    """The shell's working folder. None selects Docker's expansion rules instead of the shell's."""

    def words(self, text: str) -> list[str]:
        words: list[str | None] = [None]
        for piece, splits in self._pieces(text):
            for index, part in enumerate(re.split(r"[ \t\n]+", piece) if splits else [piece]):
                words += [None] * bool(index)
                if part or not splits:
                    words[-1] = (words[-1] or "") + part
        return [word for word in words if word is not None]

    def word(self, text: str) -> str:
        return "".join(piece for piece, _ in self._pieces(text))

    def quoted(self, text: str, escapable: str = '"$`') -> str:
        """Expands `text` as inside double quotes or a heredoc."""

        def replace(found: re.Match[str]) -> str:
            if found[0][0] != self.escape:
                return self._value(found[0])
            return (
                found[0][1].strip("\n")
                if found[0][1] in f"{escapable}{self.escape}\n"
                else found[0]
            )

        return re.sub(rf"(?s){re.escape(self.escape)}.|{self._expansion}", replace, text)

    @property
    def _expansion(self) -> str:
        return f"{_PARAMETER}|{_SUBSTITUTION}" if self.folder else _PARAMETER

    def _pieces(self, text: str) -> Iterator[tuple[str, bool]]:
        """Yields each expanded piece, with whether white space in it separates words."""
        escape = re.escape(self.escape)
        pattern = (
            rf"""(?s)'(?P<single>[^']*+)'|"(?P<double>(?:{escape}.|{self._expansion}|[^"])*+)"|"""
            rf"{escape}(?P<escaped>.)|(?P<expansion>{self._expansion})|(?P<plain>\w+|.)"
        )
        if self.folder:
            text = re.sub(r"^~(?=/|$)", "${HOME}", text)
        for found in re.finditer(pattern, text):
            match found.lastgroup:
                case "single":
                    yield found["single"], False
                case "double":
                    yield self.quoted(found["double"]), False
                case "escaped":
                    yield found["escaped"].strip("\n"), False
                case "expansion":
                    yield self._value(found[0]), self.folder is not None
                case _:
                    yield found[0], True

    def _value(self, expansion: str) -> str:
        if command := re.fullmatch(r"(?s)(?:\$\(|`)(.*).", expansion):
            return (_OUTPUTS | {"pwd": str(self.folder)}).get(command[1].strip(), UNKNOWN)
        parts = re.fullmatch(r"(?s)(\w+)(:?[-+?=]|##?|%%?|//?|)(.*)", _inner(expansion))
        if parts is None or (parts[3] and not parts[2]):
            return UNKNOWN
        known, word = self.variables.get(parts[1]), self.word(parts[3])
        length = len(known or "")
        check_value(length)
        # These operators go over the value once for each of its characters.
        self.budget.spend(
            length * {"#": length, "%": length, "/": len(word)}.get(parts[2][:1], 0) // 100
        )
        value = _modified(known, parts[2], word)
        self.budget.spend(len(value))
        return value


def _inner(expansion: str) -> str:
    return expansion[2:-1] if expansion[1] == "{" else expansion[1:]


def _modified(value: str | None, operator: str, word: str) -> str:
    is_set = bool(value) if operator.startswith(":") else value is not None
    value = value or ""
    match operator.removeprefix(":"):
        case "-" | "=":
            return value if is_set else word
        case "+":
            return word if is_set else ""
        case _ if UNKNOWN in value:
            return value
        case "/" | "//":
            old, _, new = word.partition("/")
            is_pattern = re.search(r"[*?\[]", old)
            return UNKNOWN if is_pattern else value.replace(old, new, -1 if operator == "//" else 1)
        case "#" | "##":
            cuts = [n for n in range(len(value) + 1) if fnmatch.fnmatchcase(value[:n], word)]
            return value[(max if operator == "##" else min)(cuts, default=0) :]
        case "%" | "%%":
            cuts = [n for n in range(len(value) + 1) if fnmatch.fnmatchcase(value[n:], word)]
            return value[: (min if operator == "%%" else max)(cuts, default=len(value))]
    return value

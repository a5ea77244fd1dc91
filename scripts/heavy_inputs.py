"""Works out which files each heavy test depends on, from its code and tests/heavy/inputs.toml."""

import ast
import re
import tomllib
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from attrs import frozen
from pathspec import GitIgnoreSpec

RULES_FILE = "tests/heavy/inputs.toml"
_CONFTEST = "tests/conftest.py"


@frozen
class HeavyTest:
    path: str
    unrelated: GitIgnoreSpec
    """The files that are known not to matter to it. All others do."""

    def depends_on(self, file: str) -> bool:
        if fnmatch(file, "tests/heavy/*test_*.py"):
            return file == self.path
        return not self.unrelated.match_file(file)


@frozen
class _Definition:
    """A top-level function, class or constant of the tests' shared code."""

    file: str
    name: str
    node: ast.stmt
    text: str


def heavy_tests(root: Path) -> list[HeavyTest]:
    rules = tomllib.loads((root / RULES_FILE).read_text())
    support = _relative(root, root.glob("tests/support/*.py"))
    shared = [one for file in (_CONFTEST, *support) for one in _definitions(root, file)]
    # What conftest.py calls may run for any test.
    always = _reached_from(ast.parse((root / _CONFTEST).read_text()), shared)
    # A manifest or lock names packages, whose recipes then count too.
    examples = _relative(
        root, [*root.glob("examples/**/*.toml"), *root.glob("examples/**/nixgen.lock")]
    )

    tests = []
    for path in _relative(root, root.glob("tests/heavy/**/test_*.py")):
        source = (root / path).read_text()
        helpers = _reached_from(ast.parse(source), shared)
        texts = [source, *(helper.text for helper in helpers)]
        not_mentioned = GitIgnoreSpec.from_lines(_not_mentioned(rules["if-mentioned"], texts))
        texts += [(root / f).read_text() for f in examples if not not_mentioned.match_file(f)]
        used = {helper.file for helper in (*helpers, *always)}
        unrelated = [
            *rules["unused"],
            *_not_mentioned(rules["if-mentioned"], texts),
            *(f"/{file}" for file in support if file not in used),
        ]
        tests.append(HeavyTest(path, GitIgnoreSpec.from_lines(unrelated)))
    return tests


def _relative(root: Path, files: Iterable[Path]) -> list[str]:
    return sorted(str(file.relative_to(root)) for file in files)


def _not_mentioned(words_by_pattern: dict[str, list[str]], texts: list[str]) -> list[str]:
    text = _plain("\n".join(texts))

    def is_mentioned(word: str) -> bool:
        found = re.finditer(rf"{re.escape(_plain(word))}(?![a-z0-9])", text)
        return any(not text[match.start() - 1 : match.start()].isalnum() for match in found)

    return [p for p, words in words_by_pattern.items() if not any(map(is_mentioned, words))]


def _plain(text: str) -> str:
    return text.lower().replace("_", "-")


def _definitions(root: Path, file: str) -> Iterable[_Definition]:
    source = (root / file).read_text()
    lines = source.splitlines()
    for node in ast.parse(source).body:
        names = []
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Assign):
            names = [name for target in node.targets for name in _names_in(target)]
        elif isinstance(node, ast.AnnAssign):
            names = list(_names_in(node.target))
        text = "\n".join(lines[node.lineno - 1 : node.end_lineno])
        yield from (_Definition(file, name, node, text) for name in names)


def _reached_from(start: ast.AST, shared: list[_Definition]) -> list[_Definition]:
    """The definitions that `start` uses, directly or not. Goes by name, so it may find too many."""
    reached: list[_Definition] = []
    seen: set[str] = set()
    names = _names_in(start)
    while names:
        seen |= names
        found = [one for one in shared if one.name in names]
        reached += found
        names = {name for one in found for name in _names_in(one.node)} - seen
    return reached


def _names_in(tree: ast.AST) -> set[str]:
    """Includes the names by which a test asks pytest for fixtures."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name):
                names.add(name)
            case ast.alias(name=name):
                names.add(name)
            case ast.Call(func=ast.Attribute(attr="usefixtures" | "getfixturevalue"), args=words):
                names |= {str(word.value) for word in words if isinstance(word, ast.Constant)}
    return names

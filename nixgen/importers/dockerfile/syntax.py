"""Shell syntax trees, flattened into pipelines."""

import textwrap

import tree_sitter_bash
from attrs import Factory, define, evolve
from tree_sitter import Language, Node, Parser

from nixgen.importers.dockerfile.stage import Command
from nixgen.importers.dockerfile.words import Expander

_GROUPS = ("program", "list", "pipeline", "do_group", "else_clause")
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|"}


@define
class Link:
    """A statement, with the operator before it."""

    operator: str
    node: Node
    redirects: list[Node] = Factory(list)

    @property
    def text(self) -> str:
        return " ".join(map(text_of, [self.node, *self.redirects]))


def parse(script: str) -> Node:
    return Parser(Language(tree_sitter_bash.language())).parse(script.encode()).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def pipelines_in(nodes: list[Node]) -> list[list[Link]]:
    """Splits statements into pipelines.

    The grammar attaches a redirect to a whole list, but the shell applies it to the last command
    only.
    """
    links: list[Link] = []
    operator = ";"
    pending = [(node, False) for node in reversed(nodes)]
    while pending:
        node, is_redirect = pending.pop()
        if is_redirect:
            links[-1].redirects.append(node)
            # What follows `<<EOF` on its line.
            rest = [c for c in node.children if c.type in (*_OPERATORS, "pipeline")]
            pending += [(c, False) for c in reversed(rest + node.children_by_field_name("right"))]
        elif node.type in _GROUPS:
            pending += [(child, False) for child in reversed(node.children)]
        elif node.type == "redirected_statement" and _has_one_output(node):
            pending += [(c, c.type.endswith("_redirect")) for c in reversed(node.children)]
        elif node.type in _OPERATORS:
            operator = _OPERATORS[node.type]
        elif node.is_named and node.type != "comment":
            links.append(Link(operator, node))
            operator = ";"
    pipelines: list[list[Link]] = []
    for link in links:
        if link.operator == "|" and pipelines:
            pipelines[-1].append(link)
        else:
            pipelines.append([link])
    return pipelines


def _has_one_output(statement: Node) -> bool:
    body = statement.child_by_field_name("body")
    while body and body.type in ("list", "pipeline"):
        body = body.named_children[-1]
    return body is not None and body.type in ("command", "redirected_statement", "test_command")


def redirected(command: Command, redirect: Node, expander: Expander) -> Command:
    if redirect.type == "heredoc_redirect":
        parts = {child.type: text_of(child) for child in redirect.children}
        body = parts.get("heredoc_body", "")
        if parts["heredoc_start"][0] not in "'\"\\":
            body = expander.quoted(body, escapable="$`")
        for inner in redirect.children_by_field_name("redirect"):
            command = redirected(command, inner, expander)
        return evolve(command, input=textwrap.dedent(body) if "<<-" in parts else body)
    if redirect.type != "file_redirect":
        return command
    # The grammar takes the arguments after a redirect for more destinations.
    targets = " ".join(map(text_of, redirect.children_by_field_name("destination")))
    target, *arguments = expander.words(targets) or ["/dev/null"]
    command = evolve(command, words=[*command.words, *arguments])
    operator = next(child.type for child in redirect.children if not child.is_named)
    if target.startswith("=") or (operator == "<" and target[:1].isdigit()):
        command.step.differs(f"the shell takes the unquoted {operator}{target} for a file")
    elif operator in (">", ">>") and target != "/dev/null" and text_of(redirect)[0] != "2":
        return evolve(command, output=command.path(target), appends=operator == ">>")
    return command

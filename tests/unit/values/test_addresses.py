"""An address may contain `${NAME}` but no secret, and a variable is sent only to its host."""

import pytest

from nixgen.errors import InputError
from nixgen.manifest.project import load_project
from nixgen.values import variables
from support.addresses import BASE, TOKEN, uses_of


def problem_with(project, line):
    with pytest.raises(InputError) as raised:
        load_project(project.write(f"{BASE}{line}").root)
    (problem,) = raised.value.problems
    assert str(problem.place) == "nixgen.toml:4"
    return f"{problem.cause} {problem.way_out}"


@pytest.mark.parametrize(
    "rest",
    [
        f"example.org/w.bin?token={TOKEN}",
        f"example.org/w.bin?X-Amz-Date=1&X-Amz-Signature={TOKEN}",
        f"example.org/w.bin?sv=2026&sig={TOKEN}",
        f"example.org/w.bin?private_token=${{A}}{TOKEN}",
        f"example.org/w.bin?code={TOKEN}{TOKEN}",
        f"example.org/t/{TOKEN}/channel",
        f"example.org/glpat-{TOKEN}{TOKEN}/w.bin",
        f"${{USER}}:{TOKEN}@example.org/w.bin",
        f"{TOKEN}:x-oauth-basic@example.org/w.bin",
    ],
)
def test_a_secret_in_an_address_is_refused_unquoted(project, rest):
    for line in (*uses_of(f"https://{rest}"), f'mirrors.conda-forge = "https://{rest}"'):
        message = problem_with(project, line)
        assert "credential" in message and "${NAME}" in message and TOKEN not in message
    assert TOKEN not in problem_with(project, f'nix.nixpkgs = "git+https://{rest}"')


@pytest.mark.parametrize(
    "rest",
    [
        "example.org/pool/main/t/tar/tar.gz",
        "example.org/tokenizer.json?download=true&key=models/a.bin&author=me",
        "me:${A}@example.org/t/${B}/w.bin?token=${C}",
    ],
)
def test_other_addresses_pass(project, rest):
    for line in uses_of(f"https://{rest}"):
        load_project(project.write(f"{BASE}{line}").root)


@pytest.mark.parametrize(
    "rest",
    [
        "${A}/f",
        "example.org${A}/f",
        "a.example.org\\\\@example.org/${A}/f",
        "example.org/${${A}}/f",
    ],
)
def test_a_variable_cannot_choose_the_host(project, rest):
    for line in uses_of(f"https://{rest}"):
        assert "${NAME}" in problem_with(project, line)


@pytest.mark.parametrize(
    ("bound", "start", "is_sent"),
    [
        ("other.example.org, Example.org", "https://example.org", True),
        ("example.org", "ssh://git@example.org", True),
        ("example.org:80", "http://example.org", True),
        ("example.org", "http://example.org", False),
        ("example.org", "http://example.org:443", False),
        ("example.org", "https://example.org:8443", False),
        ("example.org", "https://example.org@sub.example.org", False),
    ],
)
def test_a_binding_is_for_one_host_and_port(monkeypatch, bound, start, is_sent):
    monkeypatch.setenv("KEY", "a#b@${HOME}")
    monkeypatch.setenv("NIXGEN_SEND_KEY", bound)
    if is_sent:
        assert variables.expanded(f"{start}/${{KEY}}") == f"{start}/a%23b%40%24%7BHOME%7D"
    else:
        with pytest.raises(variables.VariableError, match="which you have not allowed"):
            variables.expanded(f"{start}/${{KEY}}")

"""Files past the limits of docs/reference/limits.md, and stored files that were damaged."""

import random

import pytest

from nixgen.errors import InputError
from nixgen.flake.render.image_config import image_variables
from nixgen.lock.file import parse_lock, read_lock
from nixgen.manifest.project import load_project
from nixgen.oci.summary import read_sums
from support.projects import REPOSITORY

EXAMPLE = REPOSITORY / "examples/quickstart"
REQUIRING = 'name = "a"\npython.requirements = ["0.txt"]'


def refusal_of(function, *arguments):
    with pytest.raises(InputError) as refused:
        function(*arguments)
    return "\n".join(f"{p.place}: {p.cause}" for p in refused.value.problems)


@pytest.mark.parametrize(
    ("name", "megabytes", "read"),
    [
        ("nixgen.toml", 4, load_project),
        ("0.txt", 16, load_project),
        ("nixgen.lock", 64, read_lock),
        ("nixgen.sum", 64, read_sums),
    ],
)
def test_a_file_that_is_too_large_is_not_read_whole(project, name, megabytes, read):
    with (project.write(REQUIRING).root / name).open("wb") as file:
        file.truncate(10**12)
    assert f"{name}: this is larger than {megabytes} MB" in refusal_of(read, project.root)


@pytest.mark.parametrize("value", ["[" * 5000 + "]" * 5000, "{a = " * 5000 + "1" + "}" * 5000])
def test_deep_nesting_is_refused(project, value):
    project.write(f'name = "a"\nimage.labels.x = {value}', {"nixgen.lock": f"x = {value}"})
    assert "nested" in refusal_of(load_project, project.root)
    assert "the lock is damaged" in refusal_of(read_lock, project.root)


def test_a_chain_of_requirements_files_ends_and_a_circle_is_read_once(project):
    project.write(REQUIRING, {f"{n}.txt": f"-r {n + 1}.txt" for n in range(150)})
    assert "99.txt:1: this makes more than 100" in refusal_of(load_project, project.root)
    project.write(files={"3.txt": "six\n-r 0.txt"})
    assert [w.text for w in load_project(project.root).requirements.packages] == ["six"]


def test_variables_that_double_each_other_are_refused(project):
    doubling = "".join(f'V{n} = "${{V{n + 1}}}${{V{n + 1}}}"\n' for n in range(60))
    manifest = load_project(project.write(f'name = "a"\n[image.env]\n{doubling}').root).manifest
    assert "more than 200 times" in refusal_of(image_variables, manifest, read_lock(EXAMPLE))


def test_of_many_mistakes_the_first_are_listed(project):
    project.write('name = "a"\n' + "".join(f"wrong{n} = 1\n" for n in range(60)))
    assert refusal_of(load_project, project.root).endswith("unknown key\nnixgen.toml: and 10 more")


def test_a_lock_that_was_cut_off_anywhere_is_refused():
    text = (EXAMPLE / "nixgen.lock").read_text().rstrip()
    line_ends = [at for at, character in enumerate(text) if character == "\n"]
    chance = random.Random(0)
    for end in [
        0,
        *line_ends[-8:],
        *chance.sample(line_ends, 25),
        *chance.sample(range(len(text)), 25),
    ]:
        assert "the lock is damaged" in refusal_of(parse_lock, text[:end], "nixgen.lock")


@pytest.mark.parametrize(
    "table",
    ['[packages.conda."linux-64/bash-', '[packages.python."pip-', '[packages.python."setuptools-'],
)
def test_a_lock_that_lost_an_entry_in_a_merge_is_refused(table):
    text = (EXAMPLE / "nixgen.lock").read_text()
    start = text.index(table)
    merged = text[:start] + text[text.index("\n[", start) :]
    assert "has no entry for" in refusal_of(parse_lock, merged, "nixgen.lock")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version =", "<<<<<<< HEAD\nversion =", "nixgen.sum:2: it has a merge conflict"),
        ("version = ", "version = 9", "has format 9"),
        ("config]", "conf", "it is damaged"),
    ],
)
def test_a_damaged_sum_is_refused(project, old, new, message):
    project.copy_example("quickstart").edit(old, new, "nixgen.sum")
    assert message in refusal_of(read_sums, project.root)

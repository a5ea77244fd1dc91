"""An edit changes the one value, and no other character of the file."""

import random
import re
import tomllib

import pytest

from nixgen.manifest.editing.toml_text import TomlText

PACKAGES = ("python", "packages")
OF_DEV = ("variants", "dev", *PACKAGES)
SAVED_AS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n") if "\n" in text else text,
}


def check(marked, save, edit):
    """In `marked`, the edit adds what is between ⟦ and ⟧, and deletes what is between « and »."""
    before = re.sub("⟦[^⟧]*⟧|[«»]", "", marked)
    after = re.sub("«[^»]*»|[⟦⟧]", "", marked)
    toml = TomlText(SAVED_AS[save](before))
    edit(toml)
    assert toml.text == (SAVED_AS[save](after) if "\n" in before else after)


@pytest.mark.parametrize("save", SAVED_AS)
@pytest.mark.parametrize(
    ("keys", "marked"),
    [
        (PACKAGES, '[python]\npackages = [⟦"new"⟧] # none\n'),
        (PACKAGES, '[python]\npackages = [ "a" , \'b]\'⟦, "new"⟧ ]\n'),
        (PACKAGES, '[python]\npackages = [\n\t"a", # one\n\t# "b",\n⟦\t"new",\n⟧]\n'),
        (PACKAGES, '[python]\npackages = [\n    "a"⟦,⟧ # a, b\n⟦    "new"\n⟧]\n'),
        (PACKAGES, '[python]\npackages = ["a",\n            "b"⟦,\n            "new"⟧]'),
        (PACKAGES, '[python]\npackages = [\n⟦  "new",\n⟧]\n'),
        (PACKAGES, '[python]\n  version = "3" # v\n⟦  packages = ["new"]\n⟧\n# next\n[image]\n'),
        (PACKAGES, '[ "python" ] # own\n⟦packages = ["new"]\n⟧[image]\n'),
        (PACKAGES, 'python.version = "3"\n⟦python.packages = ["new"]\n⟧name = "a"\n[image]\n'),
        (PACKAGES, 'python = { version = "3"⟦, packages = ["new"]⟧ } # inline\n'),
        (PACKAGES, 'python = {⟦ packages = ["new"] ⟧}\n'),
        (PACKAGES, 'name = "a"\n\n⟦[python]\npackages = ["new"]\n\n⟧# x\n[python.extensions.x]\n'),
        (
            PACKAGES,
            'a = """\n[python]\n# b"""\n⟦[python]\npackages = ["new"]\n\n⟧[[python.indexes]]',
        ),
        (PACKAGES, 'name = "a"⟦\n\n[python]\npackages = ["new"]\n⟧'),
        (PACKAGES, 'exclude-newer = 2026-01-01 10:00:00 # d\n⟦\n[python]\npackages = ["new"]\n⟧'),
        (OF_DEV, '[variants.dev]\nimage.tag = "x"\n⟦python.packages = ["new"]\n⟧\n[variants.b]\n'),
        (OF_DEV, 'variants.dev.name = "b"\n⟦variants.dev.python.packages = ["new"]\n⟧name = "a"\n'),
        (OF_DEV, '[variants]\ndev = { name = "b"⟦, python.packages = ["new"]⟧ }\n'),
        (OF_DEV, '[variants.dev.image]\n⟦\n[variants.dev.python]\npackages = ["new"]\n⟧'),
    ],
)
def test_an_item_is_added_in_the_style_around_it(keys, marked, save):
    check(marked, save, lambda toml: toml.append(keys, "new"))


@pytest.mark.parametrize("save", SAVED_AS)
@pytest.mark.parametrize(
    ("keys", "marked"),
    [
        (("p", 0), 'p = [«"a", »"b"] # both\n'),
        (("p", 1), 'p = ["a"«, "b"»]\n'),
        (("p", 0), 'p = [«"a"»]\n'),
        (("p", 1), 'p = [\n  "a", # one\n  # own line\n«  "b", # two\n»  "c",\n]\n'),
        (("p", 1), 'p = [\n  "a"«,» # one\n«  "b"\n»]\n'),
        (("p", 1), 'p = [\n  "a",« "b",» # both\n  "c",\n]\n'),
        (("p", 0), 'p = [\n«  "a"\n»  «,» "b"\n]\n'),
        (("e", "x"), 'n = 1\n\n«[e.x]\n# why\na = [\n1]\n\n»# y\n[e.y]\n«[e.x.env]\nB = "1"\n»'),
        (("e", "x"), "[e]\n«x.a = 1 # why\n»y.a = 2\n«x.b = 3\n»"),
        (("e", "x"), "e = { «x = { a = 1 }, »y = {} }\n"),
    ],
)
def test_a_value_is_deleted_with_its_comment(keys, marked, save):
    check(marked, save, lambda toml: toml.delete(keys))


@pytest.mark.parametrize("seed", range(20))
def test_any_layout_of_a_list_keeps_its_meaning(seed):
    chance = random.Random(seed)
    words = ["a", "b]", "c, # d", "e; f == \"'g'\"", 'h == "i"', "\\", "é\t"]

    def gap():
        return "".join(chance.choices(["", " ", "\n", "\n  ", ' # x, "y"]\n'], k=2))

    items = chance.choices(["a", "b]", "c, # d"], k=chance.randrange(4))
    inside = ",".join(f"{gap()}'{item}'{gap()}" for item in items)
    toml = TomlText(f"p = [{inside}{chance.choice([',', '']) if items else ''}{gap()}]\nq = 1\n")
    for _ in range(12):
        word, index = chance.choice(words), chance.randrange(-1, len(items))
        if index < 0:
            toml.append(("p",), word)
            items.append(word)
        elif chance.random() < 0.3:
            toml.replace(("p", index), word)
            items[index] = word
        else:
            toml.delete(("p", index))
            del items[index]
        assert tomllib.loads(toml.text) == {"p": items, "q": 1}

"""Seeded random text, full of what Nix, shells and templates treat specially."""

import random

PIECES = [
    *"$\\\"'`{}()[]<>|&;#*?!~%=:,@+- \t\n\r\x01\x08\x0c\x1b\x7f\u00a0\u2028éß語🚀",
    *(
        "${",
        "$${",
        "''",
        "'" * 3,
        "''${",
        "\\u0008",
        "\\n",
        "\n  ",
        "--",
        "{{ 1 }}",
        "{% x %}",
        "a",
        "B",
    ),
    *('${builtins.abort "ran"}', "$(exit 9)", "`exit 9`", "$HOME", "/nix/store/", "%s", "%2F"),
]


def texts(seed, count, without=""):
    chance = random.Random(seed)
    pieces = [piece for piece in PIECES if not {*piece} & {*without}]
    return ["".join(chance.choices(pieces, k=chance.randint(1, 12))) for _ in range(count)]

"""Seeded wheels whose members have every form that a layer's writer must handle."""

import os
import random

from support.odd_wheels import DEFLATED, STORED, Member, wheel_of

SEEDS = range(int(os.environ.get("TEST_SEEDS", "12")))
SITE = "/nix/python/lib/python3.12/site-packages"
# Around a tar block, the smallest stream that is copied, and a gzip member.
SIZES = (0, 1, 511, 512, 513, 65_535, 65_536, 65_537, 200_000, 1 << 20, (1 << 20) + 1)


def random_members(seed):
    chance, members = random.Random(seed), []
    for number in range(10):
        folders = [chance.choice(["a", "é 🚀", "long" * 30]) for _ in range(chance.randrange(4))]
        size = chance.choice(SIZES)
        pattern = chance.randbytes(chance.choice([1, 300, 70_000]))
        members.append(
            Member(
                "/".join([f"odd{seed}", *folders, f"{number}{'x' * chance.choice([0, 150])}.bin"]),
                (pattern * (size // len(pattern) + 1))[:size],
                method=chance.choice([STORED, DEFLATED, DEFLATED]),
                level=chance.choice([0, 1, 9]),
                is_zip64=chance.random() < 0.3,
                has_descriptor=chance.random() < 0.3,
                is_executable=chance.random() < 0.3,
            )
        )
    # The installer rewrites this one, so its stream must not be copied.
    script = b"#!python\n" + b"# padding\n" * 10_000
    return [*members, Member(f"odd{seed}-1.0.data/scripts/odd{seed}", script)]


def project_with(project, server, wheels):
    for name, members in wheels.items():
        index = server.add_to_index(name, f"{name}-1.0-py3-none-any.whl", wheel_of(name, members))
    return project.write(f"""
        name = "odd"
        python = {{ packages = {list(wheels)}, indexes = ["{index}"], exclude = ["pip"] }}
        [image]
        builder = "direct"
        devel = false
    """)


def with_random_wheels(project, server):
    return project_with(project, server, {f"odd{seed}": random_members(seed) for seed in SEEDS})

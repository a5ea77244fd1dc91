"""The key `prebuilt`, and the keys that cannot stand beside it."""

import pytest

from nixgen.errors import InputError
from nixgen.manifest.project import load_project


@pytest.mark.parametrize(
    ("table", "line", "cause"),
    [
        ('prebuilt = true\nenv = { A = "1" }', 4, "`env` is for a compile"),
        ('prebuilt = true\npatches = ["nixgen.toml"]', 4, "`patches` is for a compile"),
        ('prebuilt = true\nfeatures = "all"', 4, "`features` is for a compile"),
        ('prebuilt = true\nrev = "main"', 4, "`rev` is for a compile"),
        ('prebuilt = "true"', 3, "'true' is not named as a wheel is"),
        ('prebuilt = "http://127.0.0.1:9/a-1.tar.gz"', 3, "is not named as a wheel is"),
        ('prebuilt = "http://u:pw@127.0.0.1:9/a-1-py3-none-any.whl"', 3, "holds a credential"),
        ('prebuilt = "../a-1-py3-none-any.whl"', 3, "is not a path inside the project"),
        ('prebuilt = "a-1-py3-none-any.whl"', 3, "does not exist"),
        ("prebuilt = false", 2, "this has no source"),
    ],
)
def test_a_wrong_table_is_refused_at_its_line(project, table, line, cause):
    project.write(f'name = "a"\n[python.extensions.deepspeed]\n{table}\n')
    with pytest.raises(InputError) as caught:
        load_project(project.root)
    found = [(problem.place.number, cause in problem.cause) for problem in caught.value.problems]
    assert (line, True) in found

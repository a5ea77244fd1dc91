"""`python.conda` with a small real package: python-dateutil, which brings six."""

from support.sboms import valid_sbom


def test_conda_provides_what_a_wheel_requires_in_a_version_that_it_accepts(locked, server):
    index = server.add_wheel("bounded", "1.0", requires=["six<1.17"])
    # uv alone would go back to this one, to keep conda's newest six.
    server.add_wheel("bounded", "0.1", requires=["six"])
    before = locked.lock["prefixes"]
    settings = f'conda = ["python-dateutil"]\npackages = ["bounded"]\nindexes = ["{index}"]'
    locked.edit("[python]", f"[python]\n{settings}").nixgen("lock")

    assert (locked.versions["bounded"], locked.versions["six"]) == ("1.0", "1.16.0")
    six = locked.lock["python"]["packages"]["six"]
    assert six["conda"] == "six"
    assert "wheel" not in six
    assert before.items() < locked.lock["prefixes"].items()
    purls = [one["purl"] for one in valid_sbom(locked)["components"] if one["name"] == "six"]
    assert [purl.partition("?")[0] for purl in purls] == [
        "pkg:conda/six@1.16.0",
        "pkg:pypi/six@1.16.0",
    ]

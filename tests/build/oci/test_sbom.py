"""`sbom` against CycloneDX's schema, whose validator is too slow for the quick tiers."""

from support.sboms import valid_sbom


def test_the_sbom_of_a_stack_with_libraries_is_valid(project):
    components = valid_sbom(project.copy_example("multinode"))["components"]
    assert {"torch", "openmpi", "nccl"} <= {one["name"] for one in components}


def test_the_sbom_has_commits(project, server):
    url, commit = server.commit("tool", {"Makefile": "all:"})
    project.write(f'name = "a"\n[native.tool]\ngit = "{url}"\nlicense = "Ours"').nixgen("lock")
    (tool,) = [one for one in valid_sbom(project)["components"] if one["name"] == "tool"]
    assert tool["pedigree"] == {"commits": [{"uid": commit}]}
    assert tool["purl"].endswith(f"tool.git%40{commit}")
    assert tool["licenses"] == [{"license": {"name": "Ours"}}]

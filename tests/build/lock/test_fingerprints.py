"""The lock's fingerprints of a manifest."""


def test_a_lock_of_the_first_release_for_a_name_with_capitals_stays_current(project):
    project.write('name = "a"\nimage.builder = "direct"\nsystem.packages = ["JQ>=1.7"]')
    project.nixgen("lock")
    released = {
        "manifest": "9240dafb598a5fbed1a232554ba6c5df9535a32ed0eba1000c5b62e3e9dfad94",
        "packages": "4001cab4739d94e077d67fe63011183e2a1967d1bf5f145c6b9e1675194e5331",
    }
    for name, fingerprint in project.lock["fingerprints"].items():
        project.edit(fingerprint, released[name], "nixgen.lock")
    project.nixgen("lock")
    assert project.lock["fingerprints"] == released

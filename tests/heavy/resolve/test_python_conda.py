"""How `python.conda` and the other Python packages come to agree. These tests only lock."""

from support.uv_projects import uv


def lock(project, python, rest="", status=0, files=()):
    """`python` starts at line 4."""
    project.write(f'name = "a"\nimage.builder = "direct"\n[python]\n{python}\n{rest}', files)
    return project.nixgen("lock", status=status).stderr


def builds(project, prefix="python-conda"):
    """Each package's version and build, by its name."""
    stems = (key.rpartition("/")[2].rsplit("-", 2) for key in project.lock["prefixes"][prefix])
    return {name: f"{version} {build}" for name, version, build in stems}


def providers(project):
    return {name: one.get("conda") for name, one in project.lock["python"]["packages"].items()}


def test_what_a_package_provides_is_read_from_its_files_and_extras_come_from_pypi(project):
    lock(
        project,
        'conda = ["matplotlib-base", "requests"]\npackages = ["requests[use_chardet_on_py3]"]',
    )
    found = providers(project)
    assert (found["matplotlib"], found["requests"]) == ("matplotlib-base", "requests")
    assert found["chardet"] is None
    assert "matplotlib-base" not in found


def test_a_version_follows_the_requirements_and_moves_only_when_asked(project):
    lock(project, 'conda = ["python-dateutil"]\npackages = ["six==1.15.0"]')
    assert project.versions["six"] == "1.15.0"
    lock(project, 'conda = ["python-dateutil"]\npackages = ["six>1.15,<1.17"]')
    assert project.versions["six"] == "1.16.0"
    lock(project, 'conda = ["python-dateutil"]')
    assert project.versions["six"] == "1.16.0"
    assert "Changed six (conda) 1.16.0" in project.nixgen("lock", "--update", "six").stdout
    assert providers(project)["six"] == "six"


def test_an_update_by_the_python_name_renews_the_conda_package(project):
    lock(project, 'conda = ["matplotlib-base<3.10"]')
    lock(project, 'conda = ["matplotlib-base"]')
    old = project.versions["matplotlib"]
    project.nixgen("lock", "--update", "matplotlib")
    assert old.startswith("3.9.")
    assert project.versions["matplotlib"] != old


def test_where_conda_cannot_move_an_older_wheel_is_taken_or_both_lines_are_named(project, server):
    index = server.add_wheel("bounded", "1.0", requires=["six<1.17"])
    server.add_wheel("bounded", "0.1", requires=["six"])
    settings = f'conda = ["six=1.17"]\npackages = ["bounded"]\nindexes = ["{index}"]'
    lock(project, settings)
    assert project.versions["bounded"] == "0.1"
    report = lock(project, settings.replace('"bounded"', '"bounded==1.0"'), status=2)
    assert "nixgen.toml:4: python.conda: this brings six 1.17.0 from conda-forge" in report
    assert "nixgen.toml:5: python.packages: this conflicts with conda-forge's six" in report


def test_a_version_that_conda_lacks_is_not_escaped_through_an_old_release(project, server):
    """requests before 2.26 does without charset-normalizer."""
    index = server.add_wheel("charset-normalizer", "3.99", index="newer")
    settings = f'packages = ["charset-normalizer==3.99"]\nindexes = ["{index}"]'
    report = lock(project, f'conda = ["requests"]\n{settings}', status=2)
    assert "nixgen.toml:4: python.conda: this brings charset-normalizer" in report


def test_free_threaded_python_is_refused(project):
    report = lock(project, 'conda = ["python-freethreading"]\nversion = "3.13"', status=2)
    assert "nixgen.toml:4: python.conda: this asks for free-threaded Python" in report


def test_a_wheel_may_require_what_only_conda_forge_has(project, server):
    index = server.add_wheel("folding", "1.0", requires=["pdbfixer", "six<1.17"])
    conda = 'conda = ["pdbfixer", "six", "openmm=7"]\nversion = "3.10"'
    lock(project, f'{conda}\npackages = ["folding"]\nindexes = ["{index}"]')
    assert (providers(project)["pdbfixer"], project.versions["six"]) == ("pdbfixer", "1.16.0")


def test_a_uv_lock_decides_the_version_of_condas_copy(project):
    described = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
    project.write(files={"pyproject.toml": f'{described}dependencies = ["six==1.15.0"]'})
    uv(project, "lock")
    lock(project, 'conda = ["python-dateutil"]\nproject = "."')
    assert (providers(project)["six"], project.versions["six"]) == ("six", "1.15.0")
    report = lock(project, 'conda = ["six>=1.16"]\nproject = "."', status=2)
    assert "this has six 1.15.0, but conda-forge's is 1.1" in report
    assert "error: uv.lock" in report
    assert "nixgen.toml:4: python.conda: this brings six" in report


def test_a_second_source_for_a_provided_package_is_refused(project, server):
    url = f"{server.add_wheel('six', '9')}/six/six-9-py3-none-any.whl"
    settings = f'conda = ["python-dateutil"]\npackages = ["six @ {url}"]\nexclude = ["six"]'
    report = lock(project, settings, status=2)
    assert "nixgen.toml:4: python.conda: this brings six" in report
    assert "nixgen.toml:5: python.packages: this names another source for six" in report
    assert "nixgen.toml:6: python.exclude: this leaves out six" in report


def test_an_old_torch_from_pypi_gets_numpy_1_from_conda(project):
    lock(project, 'conda = ["numpy"]\npackages = ["torch==2.2.2"]')
    assert (providers(project)["numpy"], project.versions["numpy"][:2]) == ("numpy", "1.")


def test_the_packages_choose_python_unless_a_local_one_has_assumed_the_default(project):
    lock(project, 'conda = ["numpy=1.21.*"]')
    assert project.lock["python"]["version"].startswith("3.10.")
    lock(project, 'conda = ["numpy=1.21.*"]\npackages = ["six"]')
    assert project.lock["python"]["version"].startswith("3.10.")
    files = {"pyproject.toml": '[project]\nname = "app"\nversion = "1"'}
    report = lock(project, 'conda = ["numpy=1.21.*"]\nproject = "."', status=2, files=files)
    assert 'set python.version = "3.10"' in report


def test_an_export_is_locked_with_its_very_builds(project):
    lock(project, 'version = "3.9"\nconda = ["numpy=1.21", "pillow<9.3", "libzlib<1.3"]')
    exported = builds(project) | builds(project, "interpreter") | builds(project, "runtime")
    lines = "".join(f"  - {name}={one.replace(' ', '=')}\n" for name, one in exported.items())
    (project.root / "nixgen.lock").unlink()
    files = {"environment.yml": f"dependencies:\n{lines}prefix: /opt/conda/envs/a\n"}
    lock(project, 'requirements = ["environment.yml"]', files=files)
    assert builds(project) | builds(project, "interpreter") | builds(project, "runtime") == exported


def test_pytorch_is_for_the_cpu_until_the_project_asks_for_cuda(project):
    settings = 'version = "3.13"\nconda = ["pytorch"]'
    assert "pytorch is its CPU build" in lock(project, settings)
    assert "cpu" in builds(project)["pytorch"]
    assert providers(project)["torch"] == "pytorch"

    assert "warning" not in lock(project, settings, "[cuda]")
    major, minor = project.lock["cuda"].split(".")
    assert f" cuda{major}{minor}" in builds(project)["pytorch"]
    assert "cuda-cudart" in builds(project, "cuda-runtime").keys() - builds(project).keys()
    assert not [name for name in project.versions if name.startswith("nvidia-")]

    with_another = settings.replace('"pytorch"', '"pytorch", "py-cpuinfo"')
    report = lock(project, with_another, '[cuda]\nversion = "12.1"', status=2)
    assert "nixgen.toml:5: python.conda: the project asks for CUDA, but" in report


def test_condas_cuda_follows_pypis_torch_and_a_second_copy_is_not_silent(project):
    settings = 'conda = ["cupy"]\npackages = ["torch==2.8.0"]'
    assert "CUDA's libraries twice: 12.8 from conda-forge" in lock(project, settings)
    report = lock(project, settings.replace('"cupy"', '"cupy", "nccl"'), status=2)
    assert "nixgen.toml:4: python.conda: this brings conda-forge's NCCL" in report


def test_a_library_with_a_table_is_in_the_image_once(project):
    lock(project, 'conda = ["mpi4py"]', '[openmpi]\nversion = "5.0.8"')
    assert providers(project)["mpi4py"] == "mpi4py"
    assert not {"openmpi", "mpich"} & builds(project).keys()


def test_a_variant_adds_conda_packages_above_the_defaults_layers(project):
    lock(project, 'conda = ["six"]', '[variants.dev]\npython.conda = ["pygments"]')
    assert "pygments" not in project.versions
    assert "conda-forge's pygments" in project.nixgen("show", "--variant", "dev", "pygments").stdout

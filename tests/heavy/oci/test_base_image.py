"""A pushed image as the base of a Dockerfile."""

from support.containers import LIMITS, output_of, run_in
from support.projects import write_files
from support.registries import registry


def test_a_dockerfile_from_the_image_can_pip_install_compiled_code(project, engine, tmp_path):
    project.write('name = "base"\nimage.builder = "direct"\nimage.devel = false\n[python]')
    project.nixgen("lock")
    context = tmp_path / "context"
    for_the_image = ["--python-version=3.12", "--only-binary=:all:", "--dest", context]
    output_of("pip", "download", *for_the_image, "msgpack==1.1.0")
    with registry(tmp_path / "registry") as host:
        name = project.nixgen("push", f"{host}/base").stdout.strip()
        steps = f"FROM {name}\nCOPY *.whl /wheels/\nRUN pip install --no-index /wheels/*.whl\n"
        write_files(context, {"Dockerfile": steps})
        options = ["--tls-verify=false", "--network=none", "--tag=more", *LIMITS]
        output_of(*engine.command, "build", *options, context)
    code = "from msgpack import _cmsgpack; print(_cmsgpack.Packer().pack([1]))"
    assert run_in(engine, "more", "python", "-c", code) == r"b'\x91\x01'"

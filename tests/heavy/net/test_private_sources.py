"""An index and a repository behind a login, from the lock to the image."""

import secrets
import subprocess
from pathlib import Path

from support.logins import PASSWORD, assert_nowhere, with_login
from support.nixes import NIX_2_8


def test_an_index_and_a_repository_with_a_password(project, private, server, tmp_path):
    mark = secrets.token_hex(8)
    index = private.add_wheel("secret", "1.0", files={"secret.py": f"print('{mark}')"})
    repository, _ = private.commit("code", {"mark": mark})
    project.write(f"""
        name = "private"
        python.packages = ["secret"]
        python.indexes = [{{ name = "my-team", url = "{index}", packages = ["secret"] }}]
        [image]
        builder = "direct"
        devel = false
        files."/code" = {{ git = "{repository}" }}
        files."/public" = {{ url = "{server.add(f"public-{mark}", mark)}" }}
    """)
    (tmp_path / "logins").write_text(with_login(private.url))
    user = {
        "UV_INDEX_MY_TEAM_USERNAME": "reader",
        "UV_INDEX_MY_TEAM_PASSWORD": PASSWORD,
        "NIXGEN_SEND_UV_INDEX_MY_TEAM_PASSWORD": private.host,
        "GIT_CONFIG_COUNT": 1,
        "GIT_CONFIG_KEY_0": "credential.helper",
        "GIT_CONFIG_VALUE_0": f"store --file={tmp_path}/logins",
    }
    runs = [project.nixgen("lock", **user)]
    assert "401" in project.nix_build(".#python", check=False).stderr
    assert "Give its host a login" in project.nixgen("build", "python", status=1).stderr

    # As on a colleague's machine, where nothing is left from the lock.
    cache = tmp_path / "cache"
    runs.append(project.nixgen("build", "--", "-L", XDG_CACHE_HOME=cache, **user))
    assert project.run_in_env("python", "-m", "secret") == mark
    assert "/code/mark" in project.image.files
    runs.append(project.nixgen("sbom", **user))

    # Every derivation and output that this test's mark reached, their logs, and the unpacked image.
    paths = NIX_2_8.run("path-info", "-r", "--derivation", ".", cwd=project.root).stdout.split()
    paths += NIX_2_8.run("path-info", "-r", ".", ".#env", cwd=project.root).stdout.split()
    names = (Path(path).name for path in paths if path.endswith(".drv"))
    logs = [log for n in names for log in Path("/nix/var/log/nix/drvs", n[:2]).glob(f"{n[2:]}*")]
    texts = [text for run in runs for text in (run.stdout, run.stderr)]
    texts.append(
        subprocess.run(["bzcat", "-f", *logs], capture_output=True).stdout.decode("latin-1")
    )
    for layer in ("remainder", "root", "files", "record"):
        blob = project.image.blob(project.image.layers[layer])
        texts.append(subprocess.check_output(["zstd", "-dcf", blob]).decode("latin-1"))
    assert_nowhere(project.root, cache, *(p for p in paths if "-layer-" not in p), texts=texts)

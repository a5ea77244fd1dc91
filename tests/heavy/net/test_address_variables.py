"""`${NAME}` in the address of every kind of source, from the lock to the image."""

import secrets
import subprocess

from support.addresses import BASE, TOKEN
from support.nixes import NIX_2_8
from support.servers import FileServer

PASSWORD = f"p@ss/{TOKEN}"


def test_each_kind_of_source_takes_variables_and_no_value_is_kept(locked, tmp_path):
    with FileServer(tmp_path / "served", f"reader:{PASSWORD}") as private:
        mark = secrets.token_hex(8)
        private.add_wheel("indexed", "1.0", files={"indexed.py": f"print('{mark}')"}, index=TOKEN)
        for name in ("direct", "tabled"):
            private.add_wheel(name, "1.0", files={f"{name}.py": f"'{mark}'"}, index=TOKEN)
        private.add(f"{TOKEN}/data", mark)
        table = f'[project]\nname = "cloned"\nversion = "1"\ndescription = "{mark}"'
        private.commit(f"{TOKEN}/code", {"pyproject.toml": table, "cloned.py": ""})
        top = f"http://reader:${{PASSWORD}}@{private.host}/${{KEY}}"
        manifest = f"""{BASE}
            mirrors.site = "{top}"
            image.files."/data".url = "{top}/data?token=${{KEY}}"
            image.files."/mirrored".url = "mirror://site/indexed/index.html"
            image.files."/code".git = "{top}/code.git"
            [python]
            indexes = [{{ url = "{top}", packages = ["indexed"] }}]
            packages = [
              "indexed",
              "direct @ {top}/direct/direct-1.0-py3-none-any.whl?sig=${{KEY}}",
              "cloned @ git+{top}/code.git@main",
            ]
            [python.extensions.local]
            path = "local"
            dependencies = ["tabled @ {top}/tabled/tabled-1.0-py3-none-any.whl"]
        """
        locked.write(manifest, {"local/pyproject.toml": table.replace("cloned", "local")})
        locked.write(files={"local/local.py": ""})
        user = {"KEY": TOKEN, "PASSWORD": PASSWORD}
        user |= {f"NIXGEN_SEND_{name}": private.host for name in user}
        runs = [locked.nixgen("lock", **user)]
        wheel = locked.lock["python"]["packages"]["indexed"]["wheel"]["url"]
        assert wheel == f"{private.url}/${{KEY}}/indexed/indexed-1.0-py3-none-any.whl"

        runs.append(locked.nixgen("build", XDG_CACHE_HOME=tmp_path / "cache", **user))
        assert {"/data", "/mirrored", "/code/cloned.py"} <= set(locked.image.files)
        runs.append(locked.nixgen("sbom"))
        paths = NIX_2_8.run("path-info", "-r", "--derivation", ".", cwd=locked.root).stdout.split()
        found = subprocess.run(["grep", "-rlF", TOKEN, locked.root, *paths], capture_output=True)
        assert found.stdout == b""

        # uv and git each echo the address that failed.
        locked.edit("code.git", "gone.git").edit("direct/", "gone/")
        runs.append(locked.nixgen("lock", status=(1, 2), **user))
        runs.append(locked.edit("gone/", "direct/").nixgen("lock", status=2, **user))
    assert "${KEY}/gone/" in runs[-2].stderr and "${KEY}/gone.git" in runs[-1].stderr
    assert [run for run in runs if TOKEN in run.stdout + run.stderr] == []

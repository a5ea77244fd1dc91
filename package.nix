# nixgen as a nixpkgs package.
{
  lib,
  autoPatchelfHook,
  fetchPypi,
  git,
  python3Packages,
  stdenv,
}:
let
  # nixgen depends on details of these two, so it takes the releases that it is tested with.
  fromWheel =
    pin:
    python3Packages.buildPythonPackage {
      inherit (pin) pname version;
      format = "wheel";
      src = fetchPypi (
        pin
        // {
          format = "wheel";
          dist = pin.python;
          platform = "manylinux2014_x86_64.manylinux_2_17_x86_64";
        }
      );
      nativeBuildInputs = [ autoPatchelfHook ];
      buildInputs = [ stdenv.cc.cc.lib ];
    };

  py-rattler = fromWheel {
    pname = "py_rattler";
    version = "0.30.0";
    python = "cp310";
    abi = "abi3";
    sha256 = "01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d";
  };

  uv = fromWheel {
    pname = "uv";
    version = "0.13.15";
    python = "py3";
    sha256 = "58264a947daa2a6da71cd7d63542c0cb3369e70aec905fa13d936d7c67c93b28";
  };

  versionLine = builtins.match ''.*__version__ = "([^"]+)".*'' (builtins.readFile ./nixgen/__init__.py);
in
python3Packages.buildPythonApplication {
  pname = "nixgen";
  version = builtins.head versionLine;
  pyproject = true;
  src = ./.;

  build-system = [ python3Packages.setuptools ];
  dependencies = [
    py-rattler
    uv
    python3Packages.attrs
    python3Packages.cattrs
    python3Packages.click
    python3Packages.dockerfile-parse
    python3Packages.jinja2
    python3Packages.packaging
    python3Packages.pathspec
    python3Packages.pip-requirements-parser
    python3Packages.psutil
    python3Packages.pygments
    python3Packages.pyproject-hooks
    python3Packages.rich
    python3Packages.tomlkit
    python3Packages.tree-sitter
    python3Packages.tree-sitter-bash
    python3Packages.urllib3
    python3Packages.zstandard
  ];
  makeWrapperArgs = [ "--suffix PATH : ${lib.makeBinPath [ git ]}" ];
  pythonImportsCheck = [ "nixgen.locking" ];

  meta = {
    description = "Reproducible GPU training images from one TOML manifest";
    license = lib.licenses.mit;
    mainProgram = "nixgen";
    platforms = [ "x86_64-linux" ];
  };
}

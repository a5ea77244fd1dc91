# The derivations of the named libraries and Python packages, for nixgen/workflows/forecast.py.
{
  folder,
  system,
  nixpkgs,
  libraries,
  python,
}:
let
  pkgs = import (builtins.fetchTree nixpkgs) {
    inherit system;
    config = { };
    overlays = [ ];
  };

  flake = import (/. + folder + "/nix") { };

  # A lock does not change a local source, so its name stands in for files that are slow to copy.
  scope = (flake.overlays.default pkgs { }).nixgen.extend (
    _final: _prev: { localSource = named: builtins.toFile "source" (builtins.toJSON named); }
  );
in
map (name: scope.libraries.${name}.drvPath) libraries
++ map (name: scope.pythonPackages.${name}.drvPath) python

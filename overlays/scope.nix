{
  root,
  platform,
  lock,
  mirrors,
  seed,
  seedHash,
  overlays,
  local ? { },
  self ? null,
  pkgs ? throw "nixgen: this needs nixpkgs, which the lock lacks. Set nix.nixpkgs in nixgen.toml and run `nixgen lock`.",
}:
let
  lib = import ./lib.nix;

  project = _final: _prev: {
    inherit
      lib
      root
      platform
      lock
      mirrors
      pkgs
      seedHash
      ;
    seedArchive = seed;
    # git may check it out with other line ends.
    lockText = builtins.replaceStrings [ "\r" ] [ "" ] (builtins.readFile (root + "/nixgen.lock"));

    # What a project has only if its manifest asks; its overlays fill these in.
    cuda = null;
    python = null;
    extensions = { };
    editables = { };
    libraries = { };
  };
in
lib.compose (
  [
    project
    (import ./fetch.nix)
    (import ./local-files.nix { inherit local self; })
    (import ./bootstrap.nix)
    (import ./step.nix)
    (import ./conda.nix)
    (import ./cuda-archives.nix)
    (import ./compilers.nix)
    (import ./python.nix)
    (import ./libraries.nix)
    (import ./environment.nix)
    (import ./host.nix)
    (import ./image.nix)
  ]
  ++ overlays
)

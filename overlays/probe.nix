# Reports what a builder sees. It always fails, so that Nix runs it afresh and stores nothing.
{ seed, system }:
derivation {
  name = "nixgen-probe";
  inherit system;
  builder = import ./seed.nix {
    archive = /. + seed;
    sha256 = null;
  };
  args = [
    "sh"
    "-c"
    ''
      test -e /bin/sh && shell=yes || shell=no
      echo "nixgen-probe: pid=$$ shell=$shell"
      exit 1
    ''
  ];
  preferLocalBuild = true;
  allowSubstitutes = false;
}

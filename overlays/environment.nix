final: _prev:
let
  inherit (final) lib;
in
{
  /**
    One `bin/` for all of `prefixes`. Where two have the same program, the earlier wins.

    It is built only if `checks` pass.
  */
  joinPrograms = lib.overridable (
    {
      name,
      prefixes,
      checks ? [ ],
    }:
    final.runStep "prefix/join_programs" { inherit name checks; } {
      inherit prefixes;
      shell = "${final.base}/bin/bash";
    }
  );

  /** `nixgen-selftest`. `cuda` is a version, `targets` lists archs, and `libraryChecks` shell scripts. */
  makeSelftest =
    {
      cuda ? null,
      targets ? [ ],
      libraryChecks ? [ ],
      hasTorch ? false,
    }:
    let
      withPlaces =
        python: compat:
        final.runStep "image/selftest" { name = "nixgen-selftest"; } {
          source = builtins.path {
            name = "nixgen-selftest-source";
            path = ./selftest;
          };
          inherit libraryChecks;
          inherit (final) base;
          toolchain = final.toolchain or null;
          facts = {
            inherit cuda python compat;
            targets = toString targets;
            torch = if hasTorch then "${python}/bin/python3" else null;
            nccl = final.libraries.nccl or null;
          };
        };
    in
    withPlaces final.python final.compatFolder
    // {
      inImage = withPlaces final.pythonInImage (
        if final.compatFolder == null then null else "/usr/local/cuda/compat"
      );
    };

  # An overlay may put any derivation in a component's place. That has no check.
  checks = builtins.mapAttrs (_: built: built.check or built) (final.extensions // final.libraries);
}

final: _prev:
let
  inherit (final) lib;
in
{
  /** One `bin/` for all of `prefixes`. Where two have the same program, the earlier wins. */
  joinPrograms = lib.overridable (
    { name, prefixes }:
    final.runStep "join_programs" { inherit name; } {
      inherit prefixes;
      shell = "${final.base}/bin/bash";
    }
  );

  checks = builtins.mapAttrs (_: extension: extension.check) final.extensions;

  devShell = derivation {
    name = "nixgen-shell";
    inherit (lib) system;
    builder = "${final.base}/bin/bash";
    args = [
      "-c"
      ''echo "$PATH" > "$out"''
    ];
    outputs = [ "out" ];
    PATH = "${final.env}/bin";
    CUDA_HOME = final.cuda;
    __ignoreNulls = true;
  };
}

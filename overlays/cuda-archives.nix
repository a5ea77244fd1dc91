# CUDA from .deb and tar archives, for the toolkits that conda-forge lacks.
final: _prev:
let
  inherit (final) lib;

  # One derivation each, as the largest takes a minute and most changes leave it alone.
  unpack =
    prefix: source:
    let
      archive = final.fetchFile source;
    in
    final.runStep "prefix/cuda_archive" { name = "${prefix}-from-${archive.name}"; } {
      inherit archive prefix;
    };
in
{
  /**
    A `cudaPrefix` that also holds files from `archives`, which win over those of `packages`.

    `prefix`: "cuda-runtime" takes their shared libraries, and "cuda" all the rest.
  */
  cudaFromArchives = lib.overridable (
    {
      name,
      prefix,
      archives,
      packages,
      bases ? [ final.runtime ],
    }:
    let
      fromConda = final.cudaPrefix {
        name = "${name}-from-conda";
        inherit packages bases;
      };
    in
    final.runStep "prefix/cuda_from_archives" { inherit name; } {
      prefix = {
        inherit (final) glibc;
        archives = map (unpack prefix) archives;
        bases = if packages == [ ] then bases else [ fromConda ];
        shell = "${final.base}/bin/bash";
        omit = [ ];
      };
    }
    // {
      # They share its layer. The remainder is packed again at every change.
      parts = lib.optional (packages != [ ]) fromConda;
    }
  );
}

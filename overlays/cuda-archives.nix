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
      inherit (final.platform) multiarch cudaTarget;
    };
in
{
  /**
    A `cudaPrefix` that also has files from `archives`, which win over those of `packages`.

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
        inherit (final) loader;
        inherit (final.platform) elfMachine;
        archives = map (unpack prefix) archives;
        bases = if packages == [ ] then bases else [ fromConda ];
        shell = "${final.base}/bin/bash";
        omit = [ ];
      };
    }
    // {
      # Store paths that go in this one's layer, not in the last layer, which is repacked often.
      parts = lib.optional (packages != [ ]) fromConda;
    }
  );
}

# The compilers as builds see them: wrapped to give the same bytes on every machine.
final: _prev:
let
  inherit (final) lib;

  wrap =
    name: cuda:
    final.runStep "compile/wrap_compilers" { inherit name; } {
      inherit (final) base toolchain;
      inherit cuda;
    };
in
{
  buildCompilers = wrap "gcc-for-builds" null;

  buildCuda = wrap "cuda-for-builds" final.cuda;

  /**
    Runs the build step `step`, for the arguments that Python packages and libraries share.

    `buildInputs`: prefixes for the build alone. `runtimeInputs`: prefixes needed afterwards too.
    `links`: other components, by the name that `${name}` gives in `env` and in scripts; `${depends}`
    is the first of `runtimeInputs`. `archs`: the GPU targets, or null to build without CUDA.
    The result's `shell` has a program that enters the build environment.
  */
  compile =
    {
      step,
      python ? null,
      ownFields,
      ownArguments ? { },
    }:
    {
      name,
      version,
      src,
      subdirectory ? "",
      patches ? [ ],
      preBuild ? "",
      env ? { },
      buildInputs ? [ ],
      runtimeInputs ? [ ],
      links ? { },
      archs ? null,
      gibPerJob ? 1,
    }:
    let
      withCuda = archs != null;
      needed = lib.unique (lib.withRuntimeInputs (builtins.attrValues links) ++ runtimeInputs);
      runPath = lib.unique (needed ++ lib.optional withCuda final.cudaRuntime);
      ownPython = if python == null then null else python runPath;

      prefixes =
        lib.optional withCuda final.buildCuda
        ++ [ final.buildCompilers ]
        ++ buildInputs
        ++ needed
        ++ [
          final.toolchain
          final.base
        ];

      build = ownFields runPath // {
        inherit
          name
          version
          env
          gibPerJob
          ;
        source = {
          inherit subdirectory patches preBuild;
          path = src;
        };
        tools = {
          inherit prefixes archs;
          links = links // lib.optionalAttrs (runtimeInputs != [ ]) { depends = builtins.head runtimeInputs; };
          inherit (final) base runtime;
          python = ownPython;
          cuda = if withCuda then final.buildCuda else null;
          libraries = buildInputs ++ needed;
        };
      };

      keep =
        runPath
        ++ builtins.attrValues ownArguments
        ++ [
          final.runtime
          final.glibc
          final.base
        ];
    in
    final.runStep step {
      name = "${name}-${version}";
      preferLocalBuild = false;
      exportReferencesGraph = lib.closuresOf (lib.present [ ownPython ] ++ prefixes);
      disallowedRequisites = [ final.toolchain ] ++ lib.optional withCuda final.cuda;
    } (ownArguments // { inherit build keep; })
    // {
      inherit version build;
      runtimeInputs = needed;
      shell = final.runStep "compile/build_shell" { name = "${name}-shell"; } { inherit build; };
    };
}

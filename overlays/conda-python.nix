# The packages of `python.conda`. As a wheel does, each has a store path of its own.
final: _prev:
let
  inherit (final) lib;
  inherit (final.platform) elfMachine;

  install =
    locked:
    let
      # Without a version, as `python.prefer` knows a package that has no metadata by this name.
      name = "conda-${builtins.replaceStrings [ "_" "." ] [ "-" "-" ] locked.name}";
      needsPython = builtins.any (name: builtins.elem name (locked.depends or [ ])) [
        "python"
        "python_abi"
      ];
      package = final.runStep "python/install_conda" { inherit name; } {
        inherit (locked) name;
        inherit (final) loader;
        inherit elfMachine;
        archive = final.fetchFile locked;
        interpreter = if needsPython then final.interpreter else null;
      };
    in
    package
    // {
      conda = locked.name;
      index = final.runStep "check/index_conda" { name = "binaries-of-${name}"; } {
        inherit package elfMachine;
      };
    };

  sysconfig =
    final.runStep "python/conda_sysconfig" { name = "python-sysconfig"; } {
      inherit (final) interpreter;
    }
    // {
      conda = "";
    };
in
{
  /** The conda packages in the Python prefix, by name. */
  condaPackages = { };

  /**
    Installs each of `packages`, which are keys of the lock's `conda` table, and gives them by name.

    `elsewhere`: by a package's name, the prefix that has it for those that depend on it.
  */
  installCondaPackages =
    {
      packages,
      elsewhere ? { },
    }:
    builtins.listToAttrs (
      map (
        key:
        let
          locked = final.lock.conda.${key};
          depends = locked.depends or [ ];
        in
        {
          inherit (locked) name;
          value = install locked // {
            inherit depends;
            runtimeInputs = lib.present (map (name: elsewhere.${name} or null) depends);
          };
        }
      ) packages
    );

  /**
    `packages`, with the conda packages among them last and joined by all that those depend on.

    A build may have its own version of a Python package, and conda's is then left out.
  */
  withCondaDependencies =
    packages:
    let
      split = builtins.partition (package: package ? conda) packages;
      providerOf =
        package:
        final.lock.python.packages.${(builtins.parseDrvName package.name or "").name}.conda or null;
      offered = builtins.removeAttrs final.condaPackages (lib.present (map providerOf split.wrong));
      nodes = names: map (key: { inherit key; }) (builtins.filter (name: offered ? ${name}) names);
      closure = builtins.genericClosure {
        startSet = nodes (map (package: package.conda) split.right);
        operator = node: nodes (final.condaPackages.${node.key}.depends or [ ]);
      };
    in
    split.wrong
    ++ map (node: final.condaPackages.${node.key}) closure
    ++ lib.optional (closure != [ ]) sysconfig;
}

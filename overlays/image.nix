# One description of an image, two ways to cut it into layers, and one writer of the OCI layout.
final: _prev:
let
  inherit (final) lib;

  # The two archives that are unpacked at `/`; the user's files go last, as they change most.
  rootArchives =
    {
      name,
      root,
      libraries,
      files,
      ...
    }:
    {
      system = final.runStep "image/system_root" { name = "${name}-root.tar"; } {
        inherit (final) env glibc;
        inherit (final.platform) elfMachine loaderCacheFlags;
        loaderFolder = dirOf final.platform.loader;
        inherit libraries;
        entries = root;
      };
      user = lib.optional (files != [ ]) (
        final.runStep "image/root_archive" { name = "${name}-files.tar"; } { entries = files; }
      );
    };

  # Two checks, so that editing a copied file does not read every compiled source again.
  checkLocalFiles =
    image:
    let
      check =
        name: arguments:
        final.runStep "check/local_files" { name = "${image.name}-${name}-check"; } (
          {
            sources = { };
            entries = [ ];
            system = null;
            withCrlf = final.filesWithCrlf;
          }
          // arguments
        );
    in
    lib.optional (final.compiledSources != { }) (check "sources" { sources = final.compiledSources; })
    ++ lib.optional (builtins.any (entry: entry ? source) image.files) (
      check "files" {
        entries = image.files;
        inherit (rootArchives image) system;
      }
    );

  pack =
    image: label: attrs: contents:
    final.runStep "image/pack_layer" (attrs // { name = "layer-${label}"; }) (
      contents
      // {
        inherit label;
        inherit (image) compression;
      }
    );

  writeLayout =
    image: layers:
    final.runStep "image/oci_layout"
      {
        name = "${image.name}-image";
        checks = builtins.attrValues final.checks ++ checkLocalFiles image ++ final.requirementChecks;
      }
      {
        inherit (image) tag config annotations;
        architecture = final.platform.oci;
        layers = layers ++ [
          (pack image "record" { } {
            archive = final.runStep "image/root_archive" { name = "${image.name}-record.tar"; } {
              entries = image.record;
            };
          })
        ];
      };
in
{
  /**
    An OCI layout with one derivation per layer.

    `root`, `files` and `record`: entries of the root file system. `libraries`: prefixes for the
    loader's cache. `layers`: lists of store paths by layer name; the rest of the closure gets one
    more.
  */
  directImage = lib.overridable (
    image:
    let
      archives = rootArchives image;
      pathsOf = layer: layer.paths ++ builtins.concatMap (path: path.parts or [ ]) layer.paths;

      # Only to collect the store paths that the configuration names.
      config = final.runStep "image/write_json" { name = "${image.name}-config.json"; } {
        value = image.config;
      };
      roots = [
        archives.system
        config
      ];
      remainder = pack image "remainder" { exportReferencesGraph = lib.closuresOf roots; } {
        closureWithout = roots ++ builtins.concatMap pathsOf image.layers;
      };
    in
    writeLayout image (
      map (layer: pack image layer.name { } { paths = pathsOf layer; }) image.layers
      ++ [
        remainder
        (pack image "root" { } { archive = archives.system; })
      ]
      ++ map (archive: pack image "files" { } { inherit archive; }) archives.user
    )
  );

  /** The same image from nixpkgs' dockerTools, whose script is the result's `stream`. */
  dockerToolsImage = lib.overridable (
    image:
    let
      archives = rootArchives image;
      stream = final.pkgs.dockerTools.streamLayeredImage {
        inherit (image) name tag config;
        # Under fakeroot, tar keeps the owners and modes that a store path cannot have.
        fakeRootCommands = builtins.concatStringsSep "\n" (
          map (archive: "tar --numeric-owner -xpf ${archive}") ([ archives.system ] ++ archives.user)
        );
      };
      layers = final.runStep "image/split_stream" { name = "${image.name}-layers"; } {
        inherit stream;
        inherit (image) compression;
      };
    in
    writeLayout image [ layers ] // { inherit stream; }
  );
}

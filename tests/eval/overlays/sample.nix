# A library and an extension with every kind of prefix among their inputs. For evaluation only.
{
  builders,
  bootstrap,
  platform,
  pythonVersion ? "3.12.0",
}:
let
  lib = import (builders + "/lib.nix");
  file = name: {
    url = "http://127.0.0.1:9/${name}";
    sha256 = builtins.hashString "sha256" name;
  };
  empty = name: {
    inherit name;
    packages = [ ];
  };

  project = final: _prev: {
    inherit lib;
    platform = builtins.fromJSON platform;
    lock = {
      bootstrap = builtins.fromJSON bootstrap;
      python = {
        version = pythonVersion;
        packages.extension = { };
      };
    };
    mirrors = {
      conda-forge = "http://127.0.0.1:9/";
    };
    seedArchive = builders + "/seed.nix";
    seedHash = (file "seed").sha256;

    runtime = final.condaPrefix (empty "runtime" // { bases = [ ]; shell = null; });
    base = final.condaPrefix (empty "base" // { shell = null; });
    toolchain = final.gccPrefix (empty "gcc");
    interpreter = final.pythonPrefix (empty "python");
    pythonPackages = { inherit (final) extension; };
    preferredPackages = [ ];
    wheelLibraries = final.condaPrefix (empty "wheel-libraries");
    cudaRuntime = final.cudaPrefix (empty "cuda-runtime");
    cuda = final.cudaFromArchives (empty "cuda" // { prefix = "cuda"; archives = [ (file "nvcc.deb") ]; });

    source = {
      version = "1";
      src = final.fetchFile (file "source.tar");
      archs = { targets = [ "sm_90" ]; torch = "9.0"; cmake = "90"; };
    };
    library = final.buildLibrary (final.source // { name = "library"; script = "make install"; });
    extension = final.buildPythonPackage (
      final.source
      // {
        name = "extension";
        links = { inherit (final) library; };
        buildRequires = [
          (final.installWheel { name = "tool"; version = "1"; src = final.fetchFile (file "tool.whl"); })
        ];
      }
    );
  };

  overlays = [ "fetch" "bootstrap" "step" "conda" "cuda-archives" "compilers" "python" "conda-python" "libraries" ];
in
lib.compose (map (name: import (builders + "/${name}.nix")) overlays ++ [ project ])

# A static busybox: the one program that is not itself the result of a build.
# `sha256` is the hash of the unpacked tree. With it, the archive's compression cannot change any
# store path. It may be null where store paths do not matter.
{ archive, sha256 }:
let
  fixedOutput = (import ./lib.nix).optionalAttrs (sha256 != null) {
    outputHashMode = "recursive";
    outputHashAlgo = "sha256";
    outputHash = sha256;
  };

  unpacked = derivation (
    fixedOutput
    // {
      name = "nixgen-seed";
      system = "builtin";
      builder = "builtin:unpack-channel";
      channelName = "bin";
      src = builtins.path {
        name = "seed.tar.xz";
        path = archive;
      };
      preferLocalBuild = true;
    }
  );
in
"${unpacked}/bin/busybox"

# A static busybox: the one program that is not itself the result of a build.
# The output is fixed by hash, so the bytes of the archive do not matter.
archive:
let
  unpacked = derivation {
    name = "nixgen-seed";
    system = "builtin";
    builder = "builtin:unpack-channel";
    channelName = "bin";
    src = builtins.path {
      name = "seed.tar.xz";
      path = archive;
    };
    outputHashMode = "recursive";
    outputHashAlgo = "sha256";
    outputHash = "494cdad037cf7d0a75ee816fc060b92663de1309602aff43c2f9ce55dade4c40";
    preferLocalBuild = true;
  };
in
"${unpacked}/bin/busybox"

final: _prev:
let
  inherit (final) lib;

  address =
    url:
    let
      parts = builtins.match "mirror://([^/]+)/(.*)" url;
    in
    if parts == null then url else final.mirrors.${builtins.head parts} + builtins.elemAt parts 1;

  proxyVariables = [
    "http_proxy"
    "https_proxy"
    "all_proxy"
    "no_proxy"
    "HTTPS_PROXY"
    "ALL_PROXY"
    "NO_PROXY"
  ];
in
{
  /** One file, by hash. Its store path does not depend on the mirror. */
  fetchFile =
    { url, sha256, ... }:
    derivation {
      name = lib.storeName (
        builtins.replaceStrings [ "%2B" ] [ "+" ] (baseNameOf (builtins.head (builtins.split "[?#]" url)))
      );
      system = "builtin";
      builder = "builtin:fetchurl";
      url = address url;
      outputHashMode = "flat";
      outputHashAlgo = "sha256";
      outputHash = sha256;
      impureEnvVars = proxyVariables;
      preferLocalBuild = true;
    };

  /** The tree of one commit with its submodules, by the hash of its Nix archive. */
  fetchGit =
    {
      url,
      commit,
      sha256,
      ...
    }:
    final.runStep "lib/fetch_git"
      {
        name = "git-${builtins.substring 0 12 commit}";
        outputHashMode = "recursive";
        outputHashAlgo = "sha256";
        outputHash = sha256;
        impureEnvVars = proxyVariables ++ [ "NIX_SSL_CERT_FILE" ];
      }
      {
        inherit url commit;
        prefixes = [
          final.git
          final.base
        ];
      };

  /** A source from the lock: a file or a git tree. */
  fetchSource = source: if source ? commit then final.fetchGit source else final.fetchFile source;
}

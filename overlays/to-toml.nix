# A set as TOML text, with sorted keys. Nix reads TOML, but cannot write it.
let
  lib = import ./lib.nix;
  inherit (builtins) attrNames concatStringsSep isAttrs;

  # TOML's strings, whole numbers and booleans are JSON's, but that TOML must escape DEL too.
  scalar = value: builtins.replaceStrings [ (builtins.fromJSON ''"\u007f"'') ] [ "\\u007f" ] (lib.toJSON value);

  key = name: if builtins.match "[A-Za-z0-9_-]+" name != null then name else scalar name;

  pair = table: name: "${key name} = ${inline table.${name}}";

  inline =
    value:
    if isAttrs value then
      "{${concatStringsSep ", " (map (pair value) (attrNames value))}}"
    else if builtins.isList value then
      "[${concatStringsSep ", " (map inline value)}]"
    else
      scalar value;

  linesOf =
    path: table:
    let
      names = builtins.partition (name: isAttrs table.${name}) (attrNames table);
      # The headers of its inner tables imply a table that has nothing else.
      needsHeader = path != [ ] && (names.wrong != [ ] || names.right == [ ]);
    in
    lib.optional needsHeader "\n[${concatStringsSep "." (map key path)}]"
    ++ map (pair table) names.wrong
    ++ builtins.concatMap (name: linesOf (path ++ [ name ]) table.${name}) names.right;
in
table: concatStringsSep "\n" (linesOf [ ] table) + "\n"

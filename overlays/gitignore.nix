# The syntax of .gitignore. nixgen/manifest/local/patterns.py reads it too, and a test compares both with git.
let
  inherit (builtins) concatStringsSep head match;

  pieces = separator: text: builtins.filter builtins.isString (builtins.split separator text);

  literal =
    character:
    if match "[\\^]" character != null then
      "\\${character}"
    else if match "[].[+(){}|$*?]" character != null then
      "[${character}]"
    else
      character;

  tokenRegex =
    token:
    let
      first = builtins.substring 0 1 token;
      rest = builtins.substring 1 (-1) token;
    in
    if first == "*" then
      "[^/]*"
    else if token == "?" then
      "[^/]"
    else if first == "\\" && rest != "" then
      literal rest
    else if match "\\[!.*" token != null then
      "[^${builtins.substring 1 (-1) rest}"
    else if first == "[" && rest != "" then
      token
    else if first == "[" || first == "\\" then
      "/never/$^"
    else
      literal token;

  nameRegex =
    name:
    concatStringsSep "" (
      map (part: if builtins.isList part then tokenRegex (head part) else part) (
        builtins.split "(\\\\.|\\[[!^]?]?(\\[:[a-z]+:]|[^]])*]|\\*+|[.[+(){}|^$?\\])" name
      )
    );

  pathRegex =
    names:
    let
      isDeep = match "\\*\\*+" (head names) != null;
    in
    if builtins.length names == 1 then
      if isDeep then ".+" else nameRegex (head names)
    else
      (if isDeep then "(.+/)?" else "${nameRegex (head names)}/") + pathRegex (builtins.tail names);

  parse =
    line:
    let
      trimmed = head (builtins.split " +$" (builtins.replaceStrings [ "\\ " ] [ "[ ]" ] line));
      isNegated = match "!.*" trimmed != null;
      isForFolders = match ".*/" trimmed != null;
      glob = builtins.substring (if isNegated then 1 else 0) (-1) trimmed;
      names = pieces "/" (if isForFolders then head (match "(.*)/" glob) else glob);
    in
    if match "#.*|!?/*" trimmed != null then
      [ ]
    else
      [
        {
          inherit isNegated isForFolders;
          isAnchored = builtins.length names > 1;
          regex = pathRegex (if head names == "" then builtins.tail names else names);
        }
      ];
in
rec {
  /**
    A function of a path and whether that is a folder: whether the last of `lines` that matches it
    leaves it out, or null if none does.
  */
  fromLines =
    lines:
    let
      patterns = builtins.concatMap parse lines;
      # Most files match no pattern, and these two expressions find that out quickly.
      anyOf =
        isAnchored:
        concatStringsSep "|" (
          [ "/" ] ++ map (one: one.regex) (builtins.filter (one: one.isAnchored == isAnchored) patterns)
        );
      anyName = anyOf false;
      anyPath = anyOf true;
    in
    path: isFolder:
    if match anyName (baseNameOf path) == null && match anyPath path == null then
      null
    else
      builtins.foldl' (
        verdict: one:
        if
          (isFolder || !one.isForFolders)
          && match one.regex (if one.isAnchored then path else baseNameOf path) != null
        then
          !one.isNegated
        else
          verdict
      ) null patterns;

  fromFile =
    file:
    let
      byteOrderMark = builtins.fromJSON ''"\ufeff"'';
    in
    fromLines (pieces "\r?\n" (builtins.replaceStrings [ byteOrderMark ] [ "" ] (builtins.readFile file)));
}

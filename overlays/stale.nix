# The files that have changed, in a way that matters, since `nixgen lock` read or wrote them.
{ root, state }:
let
  select = builtins.foldl' (table: key: if builtins.isAttrs table then table.${key} or null else null);

  valueOf =
    document: selection:
    let
      value = select document selection.keys;
      ignored = builtins.filter builtins.isString (builtins.split " " selection.without);
      rest = builtins.removeAttrs value ignored;
    in
    if selection ? without && builtins.isAttrs value then (if rest == { } then null else rest) else value;

  textOf = file: builtins.replaceStrings [ "\r" ] [ "" ] (builtins.readFile file);

  # Nix reads no TOML dates, and `exclude-newer` may be one.
  withQuotedDates =
    text:
    builtins.concatStringsSep "" (
      map (part: if builtins.isList part then builtins.concatStringsSep "\"" (part ++ [ "" ]) else part) (
        builtins.split "(exclude-newer[ \t]*=[ \t]*)([0-9][-0-9T:.Z+]*)" text
      )
    );

  # Comments and layout may change freely in a TOML file, and so may the keys that nixgen ignores.
  sameValues =
    name: text: selections:
    let
      parsed = builtins.addErrorContext "while comparing ${name} with the lock; run `nixgen lock`" (
        builtins.fromTOML (withQuotedDates text)
      );
    in
    builtins.all (selection: valueOf parsed selection == selection.value) selections;

  exists = name: builtins.pathExists (root + "/${name}");

  # By its hash first, as Nix cannot read a wheel or UTF-16 text.
  isSame =
    name: recorded:
    let
      file = root + "/${name}";
    in
    builtins.elem (builtins.hashFile "sha256" file) (recorded.forms or [ ])
    || recorded ? selections && sameValues name (textOf file) recorded.selections;

  # The wheels in a folder that belong to any of these packages.
  wheelsOf =
    folder: packages:
    let
      letters = text: builtins.genList (n: builtins.substring n 1 text) (builtins.stringLength text);
      normalized = builtins.replaceStrings (letters "._ABCDEFGHIJKLMNOPQRSTUVWXYZ") (
        letters "--abcdefghijklmnopqrstuvwxyz"
      );
      isWanted =
        file:
        builtins.any (name: builtins.elem (normalized name) packages) (
          let
            parts = builtins.match "([^-]+)-[0-9][^-]*-.+-.+-.+\\.whl" file;
          in
          if parts == null then [ ] else parts
        );
      files = if exists folder then builtins.attrNames (builtins.readDir (root + "/${folder}")) else [ ];
    in
    map (file: "${folder}/${file}") (builtins.filter isWanted files);

  namesWhere = test: files: builtins.filter (name: test name files.${name}) (builtins.attrNames files);
in
namesWhere (name: recorded: !exists name || !isSame name recorded) state.inputs
++ namesWhere (name: recorded: exists name && !isSame name recorded) state.watched
++ builtins.concatLists (builtins.attrValues (builtins.mapAttrs wheelsOf (state.wheelFolders or { })))

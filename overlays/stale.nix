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

  # The folders below `prefix` that a glob matches. lock/globs.py has cut it into steps.
  matching =
    prefix: steps:
    let
      step = builtins.head steps;
      entries = builtins.readDir (root + "/${prefix}");
      # No wildcard matches a hidden folder.
      isMatch =
        name:
        entries.${name} == "directory"
        && (builtins.substring 0 1 name != "." || step != null && builtins.substring 0 2 step == "\\.")
        && (step == null || builtins.match step name != null);
      below =
        rest:
        builtins.concatMap (name: matching "${prefix}${name}/" rest) (
          builtins.filter isMatch (builtins.attrNames entries)
        );
    in
    if steps == [ ] then
      [ prefix ]
    else if step == null then
      matching prefix (builtins.tail steps) ++ below steps
    else
      below (builtins.tail steps);

  newMembersOf =
    workspace:
    let
      filesOf = globs: map (folder: "${folder}pyproject.toml") (builtins.concatMap (matching "") globs);
      excluded = filesOf workspace.exclude;
    in
    builtins.filter (name: !(state.inputs ? ${name}) && exists name && !builtins.elem name excluded) (
      filesOf workspace.members
    );

  namesWhere = test: files: builtins.filter (name: test name files.${name}) (builtins.attrNames files);
in
namesWhere (name: recorded: !exists name || !isSame name recorded) state.inputs
++ namesWhere (name: recorded: exists name && !isSame name recorded) state.watched
++ builtins.concatLists (builtins.attrValues (builtins.mapAttrs wheelsOf (state.wheelFolders or { })))
++ builtins.concatMap newMembersOf (state.workspaces or [ ])

# The files that have changed, in a way that matters, since `nixgen lock` read or wrote them.
{ root, state }:
let
  select = builtins.foldl' (table: key: if builtins.isAttrs table then table.${key} or null else null);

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
    builtins.all (selection: select parsed selection.keys == selection.value) selections;

  isCurrent =
    name:
    let
      file = root + "/${name}";
      text = textOf file;
      recorded = state.inputs.${name};
    in
    builtins.pathExists file
    && (
      builtins.hashString "sha256" text == recorded.sha256
      || recorded ? selections && sameValues name text recorded.selections
    );
in
builtins.filter (name: !isCurrent name) (builtins.attrNames state.inputs)

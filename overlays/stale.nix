# The files that have changed, in a way that matters, since `nixgen lock` read or wrote them.
{ root, state }:
let
  select = builtins.foldl' (table: key: if builtins.isAttrs table then table.${key} or null else null);

  # Comments and layout may change freely in a TOML file, and so may the keys that nixgen ignores.
  sameValues =
    name: file: selections:
    let
      parsed = builtins.addErrorContext "while comparing ${name} with the lock; run `nixgen lock`" (
        builtins.fromTOML (builtins.readFile file)
      );
    in
    builtins.all (selection: select parsed selection.keys == selection.value) selections;

  isCurrent =
    name:
    let
      file = root + "/${name}";
      recorded = state.inputs.${name};
    in
    builtins.pathExists file
    && (
      builtins.hashFile "sha256" file == recorded.sha256
      || recorded ? selections && sameValues name file recorded.selections
    );
in
builtins.filter (name: !isCurrent name) (builtins.attrNames state.inputs)

# Selects the project's files that a build may use, by the rule in nixgen/manifest/local. Nix works
# on its own copy of the project, and this fails where that copy would give other files than nixgen.
{ local, self }:
final: _prev:
let
  inherit (final) lib root;
  inherit (builtins) concatMap match;
  gitignore = import ./gitignore.nix;
  checkout = import ./checkout.nix { inherit local self root; };

  at = name: root + "/${name}";
  startsWith = prefix: text: builtins.substring 0 (builtins.stringLength prefix) text == prefix;
  after = prefix: builtins.substring (builtins.stringLength prefix) (-1);

  # [ "a" "a/b" ] for "a/b".
  withParents = name: if name == "." then [ ] else withParents (dirOf name) ++ [ name ];
  asSet =
    names:
    builtins.listToAttrs (
      map (name: {
        inherit name;
        value = true;
      }) names
    );

  isNeverTaken =
    name: type:
    type == "unknown"
    || match "(.*/)?(\\.git|__pycache__|\\.nixgen-draft-[^/]*)|nixgen\\.(toml|lock|sum)|flake\\.(nix|lock)|nix/(builders|overlays|default\\.nix|mirrors\\.nix|seed\\.tar\\.xz|state\\.json|\\.gitattributes)" name != null
    || type == "symlink" && match "result(-[^/]*)?" name != null;

  kept = asSet (concatMap withParents (local.kept or [ ]));

  submodulesIn =
    file:
    map (found: builtins.elemAt found 1) (
      builtins.filter builtins.isList (
        builtins.split "(^|\n)[ \t]*path[ \t]*=[ \t]*\"?([^\"\r\n]*[^\" \r\n])" (builtins.readFile file)
      )
    );

  # For a project below the top of its repository.
  outerSubmodules =
    let
      place = match ".*/nix/store/[^/]+/(.+)" (toString root);
      prefix = "${builtins.head place}/";
      file = builtins.foldl' (folder: _: dirOf folder) root (withParents (builtins.head place)) + "/.gitmodules";
    in
    if checkout.isFromGit && place != null && builtins.pathExists file then
      map (after prefix) (builtins.filter (startsWith prefix) (submodulesIn file))
    else
      [ ];

  outerRules = map (
    { prefix, lines }:
    let
      verdict = gitignore.fromLines lines;
    in
    {
      prefix = "";
      verdict = name: verdict (prefix + name);
    }
  ) (local.outerIgnores or [ ]);

  # The entries, ignore rules and submodules of the folder `name`, given those of its parent.
  enter =
    parent: name: isIgnored:
    let
      prefix = if name == "." then "" else "${name}/";
      entries = builtins.readDir (at name);
      has = file: entries.${file} or null == "regular";
      # No .gitignore reaches into a nested repository.
      isNested = name != "." && (entries ? ".git" || builtins.elem name parent.submodules);
      own = {
        inherit prefix;
        verdict = gitignore.fromFile (at "${prefix}.gitignore");
      };
    in
    rec {
      inherit prefix entries;
      ignoresAll = isIgnored && !isNested;
      rules = (if isNested then [ ] else parent.rules) ++ lib.optional (has ".gitignore") own;
      declared =
        (if name == "." then outerSubmodules else [ ])
        ++ (if has ".gitmodules" then map (path: prefix + path) (submodulesIn (at "${prefix}.gitmodules")) else [ ]);
      submodules = parent.submodules ++ declared;
      attributes = lib.optional (has ".gitattributes") "${prefix}.gitattributes";
    };

  isIgnoredIn =
    folder: name: isFolder:
    !checkout.isFromGit
    && (
      folder.ignoresAll
      || builtins.foldl' (
        outer: rule:
        let
          verdict = rule.verdict (after rule.prefix name) isFolder;
        in
        if verdict == null then outer else verdict
      ) false folder.rules
    );

  # The names of the files and folders that count. `isRaw`: the caller reads the folder unfiltered.
  select =
    {
      path,
      exclude ? [ ],
      keep ? _: true,
      isRaw ? false,
    }:
    let
      prefix = if path == "." then "" else "${path}/";
      excludes = gitignore.fromLines exclude;
      isExcluded = name: isFolder: exclude != [ ] && excludes (after prefix name) isFolder == true;
      isWanted =
        name:
        startsWith "${name}/" prefix
        ||
          startsWith prefix name
          && !builtins.any (one: startsWith prefix one && isExcluded one true) (withParents name);

      leaveOut =
        name: nothing:
        if isRaw && (startsWith prefix name || name == path) then
          throw "nixgen: an overlay could read ${name}, which does not count as a local file. Build with `nixgen build`, or write `final.localSource \"${path}\"` in the overlay."
        else
          nothing;

      visit =
        folder: last:
        let
          name = folder.prefix + last;
          type = folder.entries.${last};
          isFolder = type == "directory";
          isInside = startsWith prefix name;
          isIgnored = isIgnoredIn folder name isFolder;
          below = walk (enter folder name isIgnored);
        in
        if isInside && (isNeverTaken name type || isExcluded name isFolder) then
          leaveOut name [ ]
        else if isIgnored && !kept ? ${name} then
          leaveOut name (checkout.leaveOutIgnored name)
        else if isFolder then
          # Git has no empty folders, so a tree outside it has none either.
          if below == [ ] then leaveOut name [ ] else [ name ] ++ below
        else
          lib.optional (keep (toString (at name))) name;

      walk =
        folder:
        let
          isOnTheWay = last: startsWith prefix folder.prefix || startsWith "${folder.prefix}${last}/" prefix;
        in
        checkout.requireRepositories (builtins.filter isWanted folder.declared) (
          checkout.requireKnownAttributes folder.attributes (
            concatMap (visit folder) (builtins.filter isOnTheWay (builtins.attrNames folder.entries))
          )
        );

      outside = {
        rules = outerRules;
        submodules = [ ];
      };
    in
    checkout.requireFaithful isWanted (walk (enter outside "." false));

  named = what: if builtins.isString what then { path = what; } else what;

  requireAny =
    what: value:
    if select (named what) != [ ] then
      value
    else
      throw "nixgen: ${(named what).path} has no file that counts: git does not track it, or .gitignore or `exclude` names it. `nixgen lock` says which.";
in
{
  /**
    A file or folder of the project: a path, or `{ path, exclude }` with lines as in .gitignore.

    Its store path depends on its own contents alone.
  */
  localSource = final.localFiles null;

  /** As `localSource`, with only the files whose paths `keep` accepts. */
  localFiles =
    keep: what:
    let
      inherit (named what) path;
      names = select (named what // lib.optionalAttrs (keep != null) { inherit keep; });
      taken = asSet names;
      top = toString (at path);
      start = if path == "." then "" else "${path}/";
      source = builtins.path {
        name = "source";
        path = at path;
        filter = file: _type: taken ? ${start + builtins.unsafeDiscardStringContext (after "${top}/" file)};
      };
    in
    if names != [ ] then source else requireAny what source;

  /** The source at `path` with its `exclude`, as `localFiles` takes it. */
  compiledAt = path: builtins.head (builtins.filter (what: what.path == path) local.compiled);

  /** The local sources and patches of all that is compiled, by path. */
  compiledSources = builtins.mapAttrs (_: map final.localSource) (
    builtins.groupBy (what: what.path) (local.compiled or [ ])
  );

  /** The only local files that may have Windows' line ends, or null if git converts none. */
  filesWithCrlf = local.withCrlf or null;

  /** A check for each extension whose setup.py or patches have been edited since they were locked. */
  requirementChecks = concatMap (
    name:
    let
      inherit (local.declarations.${name}) files requires;
      textOf = file: builtins.replaceStrings [ "\r" ] [ "" ] (builtins.readFile (at file));
      isEdited = file: !builtins.pathExists (at file) || builtins.hashString "sha256" (textOf file) != files.${file};
    in
    lib.optional (requires != null && builtins.any isEdited (builtins.attrNames files)) (
      final.runStep "check/requirements" { name = "${name}-requirements-check"; } {
        inherit name;
        package = final.extensions.${name};
        locked = requires;
      }
    )
  ) (builtins.attrNames (local.declarations or { }));

  /** True, or an error if the files that builders and overlays read unfiltered are not as locked. */
  unfilteredFilesAgree = checkout.requirePlainModes (
    builtins.all (
      path:
      builtins.isList (select {
        inherit path;
        isRaw = true;
      })
    ) (local.readByOverlays or [ ])
  );
}

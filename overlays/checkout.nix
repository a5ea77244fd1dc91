# Works out how Nix got the project's files, and fails where its copy differs from a git clone.
# Each `require...` returns its last argument.
{
  local,
  self,
  root,
}:
let
  at = name: root + "/${name}";
  stop = cause: throw "nixgen: ${cause}";
  instead = "Build with `nixgen build`";

  failOnAny =
    isWrong: items: cause: value:
    let
      wrong = builtins.filter isWrong items;
    in
    if wrong == [ ] then value else stop (cause (builtins.head wrong));

  isCopy = local ? kept;
  isFromGit = self ? submodules || self ? rev;
  mayBeFromGit = !isCopy && (self == null || isFromGit);

  # Before 2.20, Nix reads a clean repository through `git archive`. So do GitHub and GitLab.
  isOldNix = builtins.compareVersions builtins.nixVersion "2.20" < 0;
  mayBeAnArchive =
    if self == null then
      mayBeFromGit && isOldNix
    else
      self ? rev && (!self ? submodules || isOldNix && !self.submodules);

  textOf = name: builtins.readFile (at name);
  withoutReturns = builtins.replaceStrings [ "\r" ] [ "" ];

  # By its store path, as Nix has no other way to tell whether a file is executable.
  isAsRecorded =
    { name, sha256, ... }:
    builtins.pathExists (at name)
    &&
      builtins.unsafeDiscardStringContext (
        builtins.path {
          name = "file";
          path = at name;
        }
      ) == builtins.unsafeDiscardStringContext
        (derivation {
          name = "file";
          system = "builtin";
          builder = "none";
          outputHashMode = "recursive";
          outputHashAlgo = "sha256";
          outputHash = sha256;
        }).outPath;

  requireRepositories = failOnAny (
    name: !builtins.pathExists (at name) || builtins.readDir (at name) == { }
  );
  unseen =
    name:
    "${name} is a git repository of its own, and Nix does not see its files. ${instead}, or for a submodule with `nix build '.?submodules=1'`. If it is gone, run `nixgen lock`.";
  exported =
    what:
    "${what} export-ignore or export-subst, which this Nix follows and a clone does not. ${instead}, or with Nix 2.20 or later in a clone.";
in
{
  inherit isFromGit;

  /** For a file that a .gitignore names: an empty list, or an error if git might track it anyway. */
  leaveOutIgnored =
    name:
    if isCopy then
      [ ]
    else if self == null then
      stop ".gitignore names ${name}, and whether it counts depends on how Nix got the flake. Pass that on in flake.nix: `import ./nix { inherit self; }`."
    else if builtins.pathExists (at ".git") then
      stop ".gitignore names ${name}, and with `path:` Nix cannot tell whether git tracks it. Leave `path:` out."
    else
      [ ];

  # The modes of the builders' own files are part of every store path.
  requirePlainModes = failOnAny isAsRecorded (if local ? executable then [ local.executable ] else [ ]) (
    _: "the files in nix/ are executable, as on a file system without modes (core.fileMode). ${instead}, or run `chmod -R a-x+X nix`."
  );

  requireRepositories =
    names:
    requireRepositories (builtins.filter (
      name: !isCopy && !builtins.elem name (local.unusedSubmodules or [ ])
    ) names) unseen;

  requireKnownAttributes =
    files:
    failOnAny (
      name:
      mayBeAnArchive
      && builtins.length (builtins.split "export-(ignore|subst)" (textOf name)) > 1
      && !builtins.elem (builtins.hashString "sha256" (withoutReturns (textOf name))) (
        local.attributeFiles or [ ]
      )
    ) files (name: exported "${name} has changed since `nixgen lock`, and has");

  /** Fails if a file whose name `isWanted` accepts is not as it would be in a clone. */
  requireFaithful =
    isWanted: value:
    builtins.foldl' (checked: require: require checked) value [
      (failOnAny (name: mayBeFromGit && withoutReturns (textOf name) != textOf name)
        [ "nixgen.lock" ]
        (_: "git has changed the line ends in this checkout (core.autocrlf or core.eol), and the image would have them. ${instead}.")
      )
      (failOnAny (one: mayBeFromGit && isWanted one.name && isAsRecorded one)
        (local.converted or [ ])
        (one: "through ${one.setting}, ${one.name} is not here as it is in a clone. ${instead}. If you have committed it so, run `nixgen lock`.")
      )
      (failOnAny (name: mayBeAnArchive && isWanted name) (local.exported or [ ]) (name: exported "${name} has"))
      (requireRepositories (builtins.filter isWanted (local.repositories or [ ])) unseen)
    ];
}

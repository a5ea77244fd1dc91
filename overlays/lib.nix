# The few helpers that the builders need, as they must evaluate without nixpkgs.
rec {
  optional = condition: value: if condition then [ value ] else [ ];

  optionalAttrs = condition: attrs: if condition then attrs else { };

  /** The members of `list` that are not null. */
  present = builtins.filter (value: value != null);

  /** The derivations in `list`, without repeats, in their order. */
  unique = builtins.foldl' (seen: item: seen ++ optional (!builtins.elem item seen) item) [ ];

  /** `components`, then all that they need at run time. */
  withRuntimeInputs =
    components: components ++ builtins.concatMap (one: one.runtimeInputs or [ ]) components;

  /** What stands for `component` in an image, where the joined Python environment is absent. */
  inImage = component: component.inImage or component;

  /** The `filesCheck` of each of `packages` that is compiled. */
  filesChecksOf = packages: present (map (package: package.filesCheck or null) packages);

  /** `text` with every character that a store path may not have replaced. */
  storeName =
    text:
    builtins.concatStringsSep "" (
      map (part: if builtins.isList part then "-" else part) (builtins.split "[^A-Za-z0-9+._-]+" text)
    );

  /**
    Calls `build`, and gives the result an `override` that calls it again with changed arguments.

    `override` takes the changes, or a function from the old arguments to them. A set such as `env`
    is merged with the old one, and null removes one of its names. All else is replaced.
  */
  overridable =
    build: args:
    build args
    // {
      override =
        changes:
        overridable build (merge args (if builtins.isFunction changes then changes args else changes));
    };

  /** `old // changes`, except that sets are merged as `overridable` describes. */
  merge =
    let
      # A derivation or a source is one value, although it is an attribute set.
      isPlainSet = value: builtins.isAttrs value && !(value ? outPath);
      nullsIn = set: builtins.filter (name: set.${name} == null) (builtins.attrNames set);
    in
    old: changes:
    old
    // builtins.mapAttrs (
      name: new:
      if isPlainSet new then
        builtins.removeAttrs (merge (if isPlainSet (old.${name} or null) then old.${name} else { }) new) (
          nullsIn new
        )
      else
        new
    ) changes;

  /** `builtins.toJSON`, with the same result on every Nix: older ones lack the escapes \b and \f. */
  toJSON =
    value:
    builtins.replaceStrings [ "\\\\" "\\u0008" "\\u000c" ] [ "\\\\" "\\b" "\\f" ] (
      builtins.toJSON value
    );

  /** A value for `exportReferencesGraph` that lets a step list the closure of `paths`. */
  closuresOf =
    paths:
    builtins.concatLists (
      builtins.genList (index: [
        "closure-${toString index}"
        (builtins.elemAt paths index)
      ]) (builtins.length paths)
    );

  /** The fixed point of `overlays`, with an `extend` that adds one more. */
  compose =
    overlays:
    let
      final = builtins.foldl' (prev: overlay: prev // overlay final prev) {
        extend = overlay: compose (overlays ++ [ overlay ]);
      } overlays;
    in
    final;
}

{ nixpkgs, state, ... }@args:
let
  lib = import ./lib.nix;
  inherit (args.platform) system;

  changed = import ./stale.nix {
    inherit (args) root;
    inherit state;
  };

  scopeWith =
    extra:
    if changed != [ ] then
      throw "nixgen: the lock is stale: ${builtins.concatStringsSep ", " changed} changed, or git does not track it. Run `nixgen lock`."
    else
      checked (
        import ./scope.nix (
          builtins.removeAttrs args [
            "nixpkgs"
            "state"
          ]
          // {
            inherit (state) local;
          }
          // extra
        )
      );

  checked = scope: builtins.seq scope.unfilteredFilesAgree scope;

  scope = scopeWith (
    lib.optionalAttrs (nixpkgs != null) {
      # Empty settings keep the user's ~/.config/nixpkgs out of the image.
      pkgs = import nixpkgs {
        inherit system;
        config = { };
        overlays = [ ];
      };
    }
  );

  component = name: lib.optionalAttrs (scope.${name} or null != null) { ${name} = scope.${name}; };
in
{
  packages.${system} =
    lib.optionalAttrs (scope.python != null) scope.compiledPackages
    // scope.libraries
    // component "cuda"
    // component "python"
    // component "stream"
    // {
      default = scope.image // {
        direct = scope.image.direct or scope.image;
      };
      inherit (scope) env;
    };

  checks.${system} = scope.checks;

  devShells.${system}.default = scope.devShell;

  overlays.default = final: _prev: { nixgen = scopeWith { pkgs = final; }; };
}

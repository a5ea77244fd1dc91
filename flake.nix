{
  description = "Reproducible GPU training images from one TOML manifest";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.05";

  outputs =
    { self, nixpkgs }:
    let
      # Not nixpkgs.lib.genAttrs, so that using `lib` or a template does not download nixpkgs.
      forEachSystem =
        f:
        builtins.listToAttrs (
          map (system: {
            name = system;
            value = f system;
          }) (import ./nixgen/pins/systems.nix)
        );
    in
    {
      lib = import ./overlays;

      templates.default = {
        path = ./nixgen/starters/cuda;
        description = "A manifest with CUDA and Python, ready for `nixgen lock`";
      };

      packages = forEachSystem (system: {
        default = nixpkgs.legacyPackages.${system}.callPackage ./package.nix { };
      });

      devShells = forEachSystem (
        system:
        let
          pkgs = nixpkgs.legacyPackages.${system};
        in
        {
          default = pkgs.mkShell {
            inputsFrom = [ self.packages.${system}.default ];
            packages = [
              pkgs.git
              pkgs.mypy
              pkgs.ruff
              pkgs.python3Packages.pytest
            ];
          };
        }
      );
    };
}

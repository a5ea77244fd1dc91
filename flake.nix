{
  description = "Reproducible GPU training images from one TOML manifest";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.05";

  outputs =
    { self, nixpkgs }:
    let
      system = "x86_64-linux";
      pkgs = nixpkgs.legacyPackages.${system};
      nixgen = pkgs.callPackage ./package.nix { };
    in
    {
      lib = import ./overlays;

      templates.default = {
        path = ./nixgen/starters/cuda;
        description = "A manifest with CUDA and Python, ready for `nixgen lock`";
      };

      packages.${system}.default = nixgen;

      devShells.${system}.default = pkgs.mkShell {
        inputsFrom = [ nixgen ];
        packages = [
          pkgs.git
          pkgs.mypy
          pkgs.ruff
          pkgs.python3Packages.pytest
        ];
      };
    };
}

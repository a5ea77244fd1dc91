# The systems that nixgen is packaged for: the folders here that pin its wheels.
builtins.filter (name: builtins.pathExists (./. + "/${name}/wheels.toml")) (
  builtins.attrNames (builtins.readDir ./.)
)

# The compilers as builds see them: wrapped to give the same bytes on every machine.
final: _prev:
let
  wrap =
    name: cuda:
    final.runStep "wrap_compilers" { inherit name; } {
      inherit (final) base toolchain;
      inherit cuda;
    };
in
{
  buildCompilers = wrap "gcc-for-builds" null;

  buildCuda = wrap "cuda-for-builds" final.cuda;
}

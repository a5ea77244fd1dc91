"""flashinfer from source, which is all that PyPI has of its early releases."""

from attrs import evolve

from nixgen.recipes.base import Build, Recipe, Subject


class FlashInfer(Recipe):
    name = "flashinfer-python"
    upstream = "https://github.com/flashinfer-ai/flashinfer"

    def plan(self, subject: Subject) -> Build:
        build = super().plan(subject)
        if subject.env.get("FLASHINFER_ENABLE_AOT") == "1":
            return build
        # Its build only copies the kernels' sources, which it compiles as it runs.
        return evolve(build, archs=None, kernels=False)

"""The table of `dlfc run --profile`."""

from dlfc.compiler.base.notation import shorten
from dlfc.compiler.ir import Origin
from dlfc.runtime.backends.scheduled.profile import Profile
from dlfc.viz.reports.columns import ruled

HEADINGS = ["Kernel", "ms", "Share", "GFLOP/s", "Layers"]


def profile_lines(profile: Profile) -> list[str]:
    def row(kernel: str, seconds: float, gflops: float, layers: str) -> list[str]:
        speed = f"{gflops:.0f}" if gflops else ""
        return [kernel, f"{seconds * 1e3:.3f}", f"{seconds / profile.seconds:.1%}", speed, layers]

    rows = [
        row(step.kernel, step.seconds, step.gflops, shorten(str(Origin(step.layers)), 120))
        for step in profile.steps
    ]
    rest = max(0.0, profile.seconds - sum(step.seconds for step in profile.steps))
    rows.append(row("", rest, 0, "waiting and overhead"))
    rows.append(row("Total", profile.seconds, profile.gflops, f"a batch of {profile.batch}"))
    return ruled([HEADINGS, *rows], "<>>><", True)

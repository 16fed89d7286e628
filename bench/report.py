"""Writes a comparison's results as a Markdown page and a chart."""

import platform
from dataclasses import dataclass
from pathlib import Path

from contest import CORES, Result
from matplotlib import pyplot, rcParams


@dataclass(frozen=True)
class Row:
    """Convoy's result comes first; the others are given as multiples of it."""

    title: str
    results: list[Result]
    charted: bool = False

    @property
    def steady(self) -> bool:
        return all(result.steady for result in self.results)


def timing(result: Result) -> str:
    one_by_one = result.entry.work.task == "predict-one"
    scale, unit = (1e6 / result.entry.work.images, "µs") if one_by_one else (1, "s")
    if one_by_one and scale * result.median >= 1000:
        scale, unit = scale / 1000, "ms"
    low, high = scale * min(result.seconds), scale * max(result.seconds)
    return f"{scale * result.median:.3g} {unit} ({low:.3g} to {high:.3g})"


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def write_page(rows: list[Row], notes: list[str], page: Path) -> None:
    chart = page.with_suffix(".svg")
    notes = [
        *notes,
        *(
            f"Left out, as its rounds ranged widely: {row.title}."
            for row in rows
            if not row.steady
        ),
    ]
    rows = [row for row in rows if row.steady]
    lines = [
        "# Benchmark results",
        "",
        f"Written by `bench/compare` on {CORES} cores of an {processor()}, all on the CPU, and in float32 unless a row says otherwise.",
        "Each time is a median, with the range. [Speed](speed.md) gives the method.",
        "",
        *(
            [f"![Time taken, relative to Convoy]({chart.name})", ""]
            if write_chart(rows, chart)
            else []
        ),
        "| Work | Convoy | Compared with | Its time | Ratio |",
        "|---|---|---|---|---|",
    ]
    for row in rows:
        ours, *others = row.results
        for index, other in enumerate(others):
            first = f"{row.title} | {timing(ours)}" if index == 0 else " |"
            name = (
                other.entry.name
                if other.entry.program == "convoy"
                else other.description
            )
            lines.append(
                f"| {first} | {name} | {timing(other)} | {other.median / ours.median:.2f} |"
            )
    page.write_text("\n".join([*lines, "", *(f"- {note}" for note in notes), ""]))


def write_chart(rows: list[Row], path: Path) -> bool:
    charted = [row for row in rows if row.charted]
    if not charted:
        return False
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "convoy"})
    heights = [len(row.results) for row in charted]
    figure, panels = pyplot.subplots(
        len(charted),
        squeeze=False,
        sharex=True,
        height_ratios=heights,
        figsize=(8, 0.26 * sum(heights) + 0.42 * len(charted) + 0.5),
        layout="constrained",
    )
    for row, (panel,) in zip(charted, panels, strict=True):
        ratios = [result.median / row.results[0].median for result in row.results]
        colours = ["#0b6e4f"] + ["#9aa5b1"] * (len(ratios) - 1)
        bars = panel.barh(
            [result.entry.name for result in row.results], ratios, color=colours
        )
        panel.bar_label(bars, fmt="%.1fx", padding=3)
        panel.set_title(row.title, loc="left", fontsize=10, fontweight="bold")
        panel.invert_yaxis()
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1][0].set_xlabel("Time taken, relative to Convoy (shorter is faster)")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
    return True

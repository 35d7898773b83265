"""Draw the ratios of a benchmark run: python bench/chart.py results.json chart.svg"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

PANELS = {
    "search: build_and_query": "Build and 5-NN query",
    "condense: stolp": "STOLP",
    "condense: fcnn": "FCNN",
    "grid: cell": "Sampled grid",
}
AHEAD, BEHIND = "#2a6f97", "#c8553d"


def colours(ratios):
    return [AHEAD if ratio >= 1 else BEHIND for ratio in ratios]


def draw_bars(axes, races):
    ratios = [race["ratio"] for race in races.values()]
    bars = axes.barh(list(races), ratios, color=colours(ratios))
    axes.bar_label(bars, fmt="{:.1f}x", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set_xlabel("times as fast as the fastest peer")


def draw_grid(axes, races):
    columns, ratios = ([race[key] for race in races.values()] for key in ("columns", "ratio"))
    axes.scatter(columns, ratios, color=colours(ratios), alpha=0.7)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlabel="columns", ylabel="times as fast")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files from --benchmark-json")
    parser.add_argument("chart", type=Path, help="the picture to write: .svg, .png or .pdf")
    arguments = parser.parse_args()
    groups = defaultdict(dict)
    for path in arguments.results:
        for run in json.loads(path.read_text())["benchmarks"]:
            groups[run["group"]][run["param"]] = run["extra_info"]
    shown = [group for group in PANELS if group in groups]
    if not shown:
        parser.error(f"the results hold none of these benchmarks: {', '.join(PANELS)}")
    columns = min(2, len(shown))
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(5 * columns, 3 * rows), layout="constrained")
    for position, group in enumerate(shown, start=1):
        axes = figure.add_subplot(rows, columns, position, title=PANELS[group])
        axes.spines[["top", "right"]].set_visible(False)
        (draw_grid if group == "grid: cell" else draw_bars)(axes, groups[group])
    figure.savefig(arguments.chart, dpi=150)


if __name__ == "__main__":
    main()

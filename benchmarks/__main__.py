"""`python -m benchmarks [TABLE ...]` runs the races and rewrites their tables in the docs."""

import re
import sys

from benchmarks import accuracy, cells, commands, fits, kernels, linear
from benchmarks.race import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
RACES = [
    *(accuracy.accuracy, accuracy.accuracy_whole, accuracy.ranking, accuracy.tuning_shapes),
    *(kernels.kernel, kernels.kernel_shapes, kernels.laplace, kernels.large_cost),
    *(fits.linear, linear.multiclass, linear.shapes, linear.solvers),
    *(commands.commands, commands.tuning, fits.formulations, fits.sweep),
    *(cells.cells, cells.millions, commands.large),
]
TABLES = {race.__name__: race for race in RACES}

if unknown := set(sys.argv[1:]) - set(TABLES):
    sys.exit(f"No table {', '.join(unknown)}. Choose from: {', '.join(TABLES)}.")
for name in sys.argv[1:] or TABLES:
    lines = []
    for row in TABLES[name]():
        lines.append(f"| {' | '.join(row)} |")
        print(lines[-1], flush=True)
    lines.insert(1, "|---" * len(row) + "|")
    table = "\n".join([f"<!-- {name} -->", *lines, "<!-- end -->"])
    PAGE.write_text(re.sub(f"(?s)<!-- {name} -->.*?<!-- end -->", table, PAGE.read_text()))

"""`python -m benchmarks [TABLE ...]` runs the races and rewrites their tables in the docs."""

import re
import sys

from benchmarks import commands, fits
from benchmarks.race import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
RACES = [fits.kernel, fits.linear, fits.multiclass, commands.commands, commands.tuning]
RACES += [fits.formulations, fits.sweep, commands.large]
TABLES = {race.__name__: race for race in RACES}

if unknown := set(sys.argv[1:]) - set(TABLES):
    sys.exit(f"No table {', '.join(unknown)}. Choose from: {', '.join(TABLES)}.")
for name in sys.argv[1:] or TABLES:
    lines = []
    for cells in TABLES[name]():
        lines.append(f"| {' | '.join(cells)} |")
        print(lines[-1], flush=True)
    lines.insert(1, "|---" * len(cells) + "|")
    table = "\n".join([f"<!-- {name} -->", *lines, "<!-- end -->"])
    PAGE.write_text(re.sub(f"(?s)<!-- {name} -->.*?<!-- end -->", table, PAGE.read_text()))

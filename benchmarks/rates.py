"""How often a log's rate is read within 0.5%, refused, or misread in silence.

    python benchmarks/rates.py

The logs are simulated, by the kinds in `tests/components/logs/loops.py`. The tests use the first seeds, and this uses
others. A log is *alike* if a clean loop at the rate read has the very same stamps. One with no steady rate is right
unless it is refused.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.components.logs.loops import KINDS, VERDICTS, verdict

LENGTHS = {"50 or 100 rows": (50, 100), "300 to 3,000 rows": (300, 1000, 3000)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--logs", type=int, default=100, help="of each kind and length")
    parser.add_argument("--first-seed", type=int, default=10_000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.logs)
    totals: dict[str, Counter[str]] = {name: Counter() for name in LENGTHS}
    print("| Stamps |", " | ".join(f"{name}: {' | '.join(VERDICTS)}" for name in LENGTHS), "|")
    print("|---|" + "--:|" * len(LENGTHS) * len(VERDICTS))
    for kind in KINDS:
        counts = {
            name: Counter(verdict(kind, rows, seed) for rows in lengths for seed in seeds)
            for name, lengths in LENGTHS.items()
        }
        totals = {name: totals[name] + counts[name] for name in LENGTHS}
        print_row(kind, counts)
    print_row("All", totals)


def print_row(title: str, counts: dict[str, Counter[str]]) -> None:
    cells = (f"{own[each]:,}" for own in counts.values() for each in VERDICTS)
    print(f"| {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

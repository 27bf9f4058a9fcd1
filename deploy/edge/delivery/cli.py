"""`softgate-edge`: the robot's command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from softgate.edge.delivery.fetch import Fetcher, Source, check_poll
from softgate.edge.delivery.signatures import fingerprint
from softgate.edge.delivery.store import FETCH, LOOP, RELEASE, Device, Store, places_in
from softgate.edge.errors import InputError, ReleaseError

SOURCE_VARIABLE = "SOFTGATE_SOURCE"
_FEWEST_CYCLES = 1000  # for a 99.9th percentile


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("softgate-edge", description="Softgate's runtime on a robot.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")
    fetch, status, bench = (
        commands.add_parser(run.__name__[1:], help=run.__doc__, description=run.__doc__)
        for run in (_fetch, _status, _bench)
    )
    for each, run in ((fetch, _fetch), (status, _status), (bench, _bench)):
        each.set_defaults(run=run)
    for each in (fetch, status):
        each.add_argument("store", metavar="STORE", type=Path, help="this robot's folder of releases")
        each.add_argument("--key", required=True, metavar="FILE", help="a copy of releases/key.pub")
    fetch.add_argument(
        "--source",
        default=os.environ.get(SOURCE_VARIABLE),
        help=f"a workspace's releases/, as a folder or an address (default: ${SOURCE_VARIABLE})",
    )
    fetch.add_argument("--allow-provisional", action="store_true", help="take provisional releases too")
    fetch.add_argument("--watch", action="store_true", help="keep polling until stopped")
    fetch.add_argument(
        "--poll", type=float, default=30.0, metavar="S", help="seconds between polls (default: 30)"
    )
    fetch.add_argument("--model", metavar="NAME", help="the robot's name in the registry")
    for name in ("--sensors", "--commands", "--context"):
        fetch.add_argument(name, type=_names, metavar="A,B", help=f"the loop's {name[2:]}, in its order")
    fetch.add_argument("--rate", type=float, metavar="HZ", help="the control rate")
    bench.add_argument(
        "bundle", metavar="BUNDLE", type=Path, help="a bundle, a release, or a store (its newest release)"
    )
    bench.add_argument(
        "--cycles", type=int, metavar="N", help="the steps to time (default: 100,000, or 2,000 if paced)"
    )
    bench.add_argument("--paced", action="store_true", help="step at the control rate")
    for each in (fetch, bench):
        each.add_argument(
            "--budget-ms", type=float, metavar="MS", help="time allowed for a cycle (default: one period)"
        )
    for each in (status, bench):
        each.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _fetch(given: argparse.Namespace) -> int:
    """Check the announced release on this device, and put it in the store."""
    if not given.source:
        raise InputError(f"Name the workspace's releases/ with --source, or in {SOURCE_VARIABLE}.")
    check_poll(given.poll)
    device = Device(
        key=given.key,
        allow_provisional=given.allow_provisional,
        budget_ms=given.budget_ms,
        model=given.model,
        sensors=given.sensors,
        commands=given.commands,
        context=given.context,
        rate_hz=given.rate,
    )
    fetcher, last = Fetcher(Source(given.source), Store(given.store, device)), None
    for outcome in fetcher.watch(given.poll) if given.watch else [fetcher.fetch()]:
        line = str(outcome) if isinstance(outcome, ReleaseError) else f"In the store: {outcome}."
        if line != last:
            print(last := line, flush=True)
    return 0


def _status(given: argparse.Namespace) -> int:
    """Show the stored releases, the one that the loop ran last, and any problems."""
    if not given.store.is_dir():
        raise InputError(f"{given.store} is not a store. `softgate-edge fetch` makes one.")
    store = Store(given.store, Device(given.key, allow_provisional=True))
    fetch, loop, releases, lines = store.note(FETCH), store.note(LOOP), [], []
    problems = [each for each in (fetch.get("problem"), loop.get("problem")) if each]
    for entry in store.entries():
        try:
            release, ran = store.vouch(entry), entry.place.name == loop.get("running")
        except ReleaseError as error:
            problems.append(str(error))
            continue
        releases.append({**asdict(release), "folder": str(entry.folder), "ran_last": ran})
        lines.append(("Ran last" if ran else "Stored", f"{release}, in {entry.folder}"))
    keys = [fingerprint(key) for key in store.keys]
    if given.json:
        facts = {"releases": releases, "waiting": loop.get("waiting"), "source": fetch.get("source")}
        print(json.dumps({**facts, "keys": keys, "problems": problems}, indent=2))
        return 0
    lines = lines or [("Stored", "nothing")]
    if loop.get("incoming"):
        lines.append(("Incoming", f"{loop['incoming']} ({loop.get('waiting') or 'ready'})"))
    lines += [("Source", fetch.get("source", "none yet")), ("Key", ", ".join(keys))]
    for label, text in (*lines, *(("Problem", each) for each in problems)):
        print(f"{label:9} {text}")
    return 0


def _bench(given: argparse.Namespace) -> int:
    """Time a bundle on this device. The exit status is 1 if it is too slow."""
    from softgate.edge.delivery.timing import time_steps
    from softgate.edge.delivery.vectors import VECTORS, check_vectors
    from softgate.edge.runtime.bundle import Bundle

    cycles = (2000 if given.paced else 100_000) if given.cycles is None else given.cycles
    if not _FEWEST_CYCLES <= cycles <= 100_000_000:
        raise InputError(f"--cycles must be from {_FEWEST_CYCLES} to 100000000, not {cycles}.")
    budget_ms = Device("", budget_ms=given.budget_ms).budget_ms
    folder = next((place / RELEASE for place in places_in(given.bundle)), given.bundle)
    bundle = Bundle.load(folder)
    if has_vectors := (folder / VECTORS).exists():
        check_vectors(folder, bundle)
    timing = time_steps(bundle, cycles, budget_ms, given.paced)
    if given.json:
        facts = {"digest": bundle.digest, "rate_hz": bundle.rate_hz, "vectors_checked": has_vectors}
        print(json.dumps({**facts, **asdict(timing), "fits": timing.fits}, indent=2))
    else:
        print(
            f"Digest {bundle.digest[:12]}, {bundle.rate_hz:g} Hz." + " The test vectors match." * has_vectors
        )
        print(f"{'µs':5}{'median':>10}{'p99':>10}{'p99.9':>10}{'worst':>10}")
        for clock, times in (("wall", timing.wall_us), ("CPU", timing.cpu_us)):
            print(f"{clock:5}" + "".join(f"{each:10,.1f}" for each in asdict(times).values()))
        print(f"{'Quick enough' if timing.fits else 'Too slow'}: {timing}.")
    return int(not timing.fits)


def _version() -> str:
    from importlib.metadata import distributions

    found = [*distributions(name="softgate-edge"), *distributions(name="softgate")]
    return found[0].version if found else "unknown"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    try:
        if given.version:
            print(f"softgate-edge {_version()}")
        elif "run" in given:
            return given.run(given)
        else:
            parser.print_help()
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())

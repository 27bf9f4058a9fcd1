"""What logs must satisfy, as suites of Great Expectations, and what to tell the user when they do not."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

import great_expectations as gx
import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations import Expectation

from softgate.components.logs.episodes import Corpus
from softgate.components.logs.ingest.channels import by_channel
from softgate.components.logs.settings import ValidateSettings
from softgate.components.logs.validate.data_docs import make_self_contained
from softgate.components.logs.validate.statistics import Finding, Profile, profile_corpus, tabulate
from softgate.edge.atomic import atomic_folder
from softgate.edge.errors import InputError, SoftgateError

# Data Docs put column names into their pages unescaped, and treat $ as a template's placeholder.
_LOOK_ALIKES = str.maketrans("<>&\"'$`\\", "＜＞＆＂＇＄｀＼")
_ROWS_REPORTED = 20

FORMAT_VERSION = 1

# The models compute in single precision, where anything larger is infinite.
_LARGEST = 3e38
# At a low rate, a limit in seconds could be a handful of samples.
_FEWEST_GAP_TICKS = 20
_FEWEST_STUCK_TICKS = 50
_FAULTS_SHOWN = 5


@dataclass(frozen=True)
class Suite:
    name: str
    frame: pd.DataFrame
    expectations: Sequence[Expectation]
    labels: tuple[str, ...] = ()
    """Columns of text by which Data Docs name an unexpected row."""


@dataclass(frozen=True)
class SuiteResult:
    success: bool
    unexpected: int
    rows: tuple[int, ...]
    """The first of the frame's rows that did not meet the expectation."""


def page_text(name: str) -> str:
    """A log's or a channel's name, safe to show in Data Docs."""
    return name.translate(_LOOK_ALIKES)


def run_suites(suites: Sequence[Suite], data_docs: Path | None) -> list[list[SuiteResult]]:
    """Run the suites, and return each expectation's outcome. `data_docs` is replaced, whatever the outcomes."""
    with atomic_folder(data_docs) if data_docs else nullcontext() as scratch:
        context = gx.get_context(project_config=_configuration(scratch), mode="ephemeral")
        source = context.data_sources.add_pandas("logs")
        outcomes = []
        for suite in suites:
            batch = source.add_dataframe_asset(suite.name).add_batch_definition_whole_dataframe("all")
            for index, expectation in enumerate(suite.expectations):
                expectation.meta = {"index": index}  # results come back in another order
            stored = context.suites.add(gx.ExpectationSuite(suite.name, list(suite.expectations)))
            definition = gx.ValidationDefinition(name=suite.name, data=batch, suite=stored)
            frame = suite.frame
            report = {"result_format": "SUMMARY", "partial_unexpected_count": _ROWS_REPORTED}
            if suite.labels:
                frame = frame.assign(row=frame.index, **{c: frame[c].map(page_text) for c in suite.labels})
                # Data Docs show the labels only for a complete result.
                report["result_format"] = "COMPLETE"
                report["unexpected_index_column_names"] = [*suite.labels, "row"]
                report["return_unexpected_index_query"] = False
            validation = context.validation_definitions.add(definition).run(
                batch_parameters={"dataframe": frame},
                result_format=report,
                run_id=gx.RunIdentifier(run_name="validate"),
            )
            by_index = {result["expectation_config"].meta["index"]: result for result in validation.results}
            outcomes.append([_outcome(by_index[index]) for index in range(len(suite.expectations))])
        if scratch:
            context.build_data_docs()
            passed = (all(each.success for each in own) for own in outcomes)
            make_self_contained(scratch, dict(zip((suite.name for suite in suites), passed, strict=True)))
    return outcomes


def _configuration(site: Path | None) -> DataContextConfig:
    return DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
        data_docs_sites={
            "logs": {
                "class_name": "SiteBuilder",
                "show_how_to_buttons": False,
                "store_backend": {
                    "class_name": "TupleFilesystemStoreBackend",
                    "base_directory": str(site.resolve()),
                },
                "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
            }
        }
        if site
        else {},
    )


def _outcome(result: gx.core.ExpectationValidationResult) -> SuiteResult:
    # Great Expectations reports its own errors as failed expectations, which would blame the logs.
    info = result.exception_info or {}
    for entry in (info, *info.values()):
        if isinstance(entry, dict) and entry.get("raised_exception"):
            raise SoftgateError(f"Great Expectations could not run a check: {entry.get('exception_message')}")
    details = result.result
    places = details.get("partial_unexpected_index_list", ())
    rows = tuple(int(place["row"] if isinstance(place, dict) else place) for place in places)
    return SuiteResult(bool(result.success), int(details.get("unexpected_count", 0)), rows)


@dataclass(frozen=True)
class Validation:
    """What passed. It holds no statistic of the readings, since some of them are sealed."""

    logs: int
    episodes: int
    ticks: int
    rate_hz: float
    sensors: tuple[str, ...]
    commands: tuple[str, ...]
    expectations: int

    def to_json(self) -> dict[str, object]:
        return {"version": FORMAT_VERSION, "passed": True, **asdict(self)}


@dataclass(frozen=True)
class _Check:
    expectation: gxe.Expectation
    explain: Callable[[SuiteResult], list[str]]
    """One message for each fault, with its place, cause and remedy."""


def validate_corpus(corpus: Corpus, settings: ValidateSettings, data_docs: Path | None) -> Validation:
    """Write Data Docs to `data_docs`, if given, then raise `InputError` if any expectation failed."""
    constant = by_channel(dict.fromkeys(settings.may_be_constant), corpus.sensors, "validate.may_be_constant")
    max_gap_s = max(settings.max_gap_s, _FEWEST_GAP_TICKS / corpus.rate_hz)
    max_stuck_s = max(settings.max_stuck_s, _FEWEST_STUCK_TICKS / corpus.rate_hz)
    profile = profile_corpus(corpus, shortest_hold=int(max_stuck_s * corpus.rate_hz))
    findings = tabulate(corpus, profile, [name for name, patterns in constant.items() if patterns])

    columns = [page_text(name) for name in corpus.sensors + corpus.commands]
    readings = pd.DataFrame(profile.readings, columns=columns, copy=False)
    measures = pd.DataFrame([vars(finding) for finding in findings])
    on_readings = _reading_checks(corpus, profile, settings)
    on_measures = _measure_checks(findings, max_gap_s, max_stuck_s, settings.max_scale_ratio)
    outcomes = run_suites(
        [
            Suite("readings", readings, [check.expectation for check in on_readings]),
            Suite("channels", measures, [check.expectation for check in on_measures], ("log", "channel")),
        ],
        data_docs,
    )
    failed = [
        (check, outcome)
        for check, outcome in zip(on_readings + on_measures, outcomes[0] + outcomes[1], strict=True)
        if not outcome.success
    ]
    if faults := list(dict.fromkeys(fault for check, outcome in failed for fault in check.explain(outcome))):
        more = ["There are more faults than these."] if faults[_FAULTS_SHOWN:] else []
        lines = [*faults[:_FAULTS_SHOWN], *more]
        if data_docs:
            lines.append(f"Data Docs: {data_docs / 'index.html'}")
        raise InputError("\n  ".join(["The logs failed validation.", *lines]))
    return Validation(
        logs=len(profile.logs),
        episodes=len(corpus.episodes),
        ticks=corpus.ticks,
        rate_hz=corpus.rate_hz,
        sensors=corpus.sensors,
        commands=corpus.commands,
        expectations=len(on_readings) + len(on_measures),
    )


def _reading_checks(corpus: Corpus, profile: Profile, settings: ValidateSettings) -> list[_Check]:
    names = corpus.sensors + corpus.commands
    schema = _Check(
        gxe.ExpectTableColumnsToMatchOrderedList(column_list=[page_text(name) for name in names]),
        lambda _: ["The ingested logs lack some of their channels. Run the pipeline again from ingest."],
    )
    checks = [schema]
    for index, declared in enumerate(by_channel(settings.ranges, names, "validate.ranges").values()):
        for rotation in (each for each in corpus.rotations if index in each.channels):
            # Once it is continuous, it may leave the range of its logged spelling.
            narrow = 0.99 * rotation.period * (rotation.kind == "angle")
            declared = [
                (low, high)
                for low, high in declared
                if low is not None and high is not None and high - low < narrow
            ]
        low = max([-_LARGEST, *(low for low, _ in declared if low is not None)])
        high = min([_LARGEST, *(high for _, high in declared if high is not None)])
        if low > high:
            raise InputError(
                f"params.yaml, validate.ranges: the ranges that match {names[index]!r} have no value in "
                "common. Correct one, or narrow its pattern."
            )
        checks.append(_range_check(profile, corpus.rate_hz, index, names[index], low, high))
    return checks


def _range_check(profile: Profile, rate_hz: float, index: int, name: str, low: float, high: float) -> _Check:
    def explain(outcome: SuiteResult) -> list[str]:
        value, tick = profile.readings[outcome.rows[0], index], profile.ticks[outcome.rows[0], index]
        log = next(log for log in reversed(profile.logs) if log.first_tick <= tick)
        place = f"{log.name}, channel {name!r}, {(tick - log.first_tick) / rate_hz:.2f} s in"
        more = f"{'at least ' if profile.thinned else ''}{outcome.unexpected - 1} more"
        others = f" (as are {more} values)" if outcome.unexpected > 1 else ""
        if abs(value) > _LARGEST:
            cause = "is infinite" if math.isinf(value) else "is too large to be a reading"
            return [f"{place}: {value:g} {cause}{others}. Leave such cells blank, or leave the log out."]
        limit = f"below {low:g}" if value < low else f"above {high:g}"
        return [
            f"{place}: {value:g} is {limit} and out of range{others}. Correct the log or widen "
            "validate.ranges; if the value means 'no reading', add it to ingest.sentinels."
        ]

    finite_only = (low, high) == (-_LARGEST, _LARGEST)
    expectation = gxe.ExpectColumnValuesToBeBetween(
        column=page_text(name),
        min_value=low,
        max_value=high,
        description="Readings must be finite." if finite_only else None,
    )
    return _Check(expectation, explain)


def _measure_checks(
    findings: list[Finding], max_gap_s: float, max_stuck_s: float, max_ratio: float
) -> list[_Check]:
    def check(column: str, low: float, high: float, rule: str, fault: Callable[[Finding], str]) -> _Check:
        def explain(outcome: SuiteResult) -> list[str]:
            rows = (findings[row] for row in outcome.rows)
            return [f"{row.log}, channel {row.channel!r}: {fault(row)}" for row in rows]

        expectation = gxe.ExpectColumnValuesToBeBetween(
            column=column, min_value=low, max_value=high if high < math.inf else None, description=rule
        )
        return _Check(expectation, explain)

    return [
        check(
            "readings",
            1,
            math.inf,
            "Every channel must have readings.",
            lambda _: (
                "there are no readings, only blanks, NaN or sentinels. Leave the channel out of "
                "ingest.sensors and ingest.commands, or leave the log out."
            ),
        ),
        check(
            "spread",
            float(np.finfo(np.float64).tiny),
            math.inf,
            "Every sensor must change at some time.",
            lambda row: (
                f"the sensor is stuck at {row.level:g} throughout. Check it, leave it out of ingest.sensors, "
                "or list it in validate.may_be_constant."
            ),
        ),
        check(
            "gap_s",
            0,
            max_gap_s,
            f"No sensor may go without a reading for more than {max_gap_s:g} s.",
            lambda row: (
                f"there is a gap of {row.gap_s:.1f} s with no reading, from {row.gap_from_s:.1f} s in. "
                f"Cut those rows, or raise validate.max_gap_s (now {max_gap_s:g})."
            ),
        ),
        check(
            "stuck_s",
            0,
            max_stuck_s,
            f"No sensor may hold one value for more than {max_stuck_s:g} s while the robot moves.",
            lambda row: (
                f"the sensor is stuck at one value for {row.stuck_s:.1f} s while the robot moves, from "
                f"{row.stuck_from_s:.1f} s in. Check it and cut those rows, raise validate.max_stuck_s "
                f"(now {max_stuck_s:g}), or list it in validate.may_be_constant."
            ),
        ),
        check(
            "scale_ratio",
            1,
            max_ratio,
            f"No log may be on a scale more than {max_ratio:g} times off the rest.",
            lambda row: (
                f"values reach {row.magnitude:.3g}, against {row.usual_magnitude:.3g} in {row.usual_log}, "
                "which suggests another unit. Convert the logs to one unit, or raise "
                f"validate.max_scale_ratio (now {max_ratio:g})."
            ),
        ),
    ]

"""Runs suites through Great Expectations, and publishes its Data Docs."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations import Expectation

from softgate.components.logs.data_docs import make_self_contained
from softgate.edge.atomic import atomic_folder
from softgate.edge.errors import SoftgateError

# Data Docs put column names into their pages unescaped, and treat $ as a template's placeholder.
_LOOK_ALIKES = str.maketrans("<>&\"'$`\\", "＜＞＆＂＇＄｀＼")
_ROWS_REPORTED = 20


@dataclass(frozen=True)
class Suite:
    name: str
    frame: pd.DataFrame
    expectations: Sequence[Expectation]
    labels: tuple[str, ...] = ()
    """Columns of text by which Data Docs name an unexpected row."""


@dataclass(frozen=True)
class Outcome:
    success: bool
    unexpected: int
    rows: tuple[int, ...]
    """The first of the frame's rows that did not meet the expectation."""


def page_text(name: str) -> str:
    """A log's or a channel's name, safe to show in Data Docs."""
    return name.translate(_LOOK_ALIKES)


def run_suites(suites: Sequence[Suite], data_docs: Path | None) -> list[list[Outcome]]:
    """The outcome of each expectation of each suite. `data_docs` is replaced, whatever the outcomes."""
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


def _outcome(result: gx.core.ExpectationValidationResult) -> Outcome:
    # Great Expectations reports its own errors as failed expectations, which would blame the logs.
    info = result.exception_info or {}
    for entry in (info, *info.values()):
        if isinstance(entry, dict) and entry.get("raised_exception"):
            raise SoftgateError(f"Great Expectations could not run a check: {entry.get('exception_message')}")
    details = result.result
    places = details.get("partial_unexpected_index_list", ())
    rows = tuple(int(place["row"] if isinstance(place, dict) else place) for place in places)
    return Outcome(bool(result.success), int(details.get("unexpected_count", 0)), rows)

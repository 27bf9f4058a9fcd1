"""The maintenance monitor's release checks. Each says what it was measured against."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from softgate.components.augmentation.worn_runs import Truth
from softgate.components.benchmark.certificate import Check, worst
from softgate.components.benchmark.settings import WearReleaseSettings
from softgate.components.benchmark.statistics import Estimate, resampled, share, spoken, within
from softgate.components.benchmark.wear import results
from softgate.components.benchmark.wear.baselines import ARX, CHART
from softgate.components.benchmark.wear.counterfactual import Shift, cosine, size_ratio
from softgate.components.benchmark.wear.outcomes import RunOutcome
from softgate.components.benchmark.wear.results import Outcomes, WearCard
from softgate.components.supervisor.blocks import SHORTEST_CHANGE_S

FEWEST_RUNS = 10
"""The independent runs that settle a check on worn copies. So many recorded runs are used in place of the copies."""
TRUTHS: dict[Truth, str] = {
    "recorded": "recorded wear",
    "twin": "the simulator",
    "augmentation": "synthetic wear",
}
_VARIED = 4.0  # the longest true time left over the shortest


def _measured_against(truths: Iterable[Truth]) -> str:
    used = set(truths)
    sources = " and ".join(wording for truth, wording in TRUTHS.items() if truth in used)
    return f"Measured against {sources}{' added to the logs' if 'augmentation' in used else ''}."


@dataclass(frozen=True)
class _Sample:
    """The runs that one check is made on."""

    card: WearCard
    runs: Outcomes

    @property
    def recorded(self) -> bool:
        return self.runs is self.card.recorded

    @property
    def independent(self) -> float:
        return len(self.runs) if self.recorded else min(self.card.scored_s / self.card.run_s, len(self.runs))

    def check(self, name: str, figure: Estimate, least: float, most: float, finding: str) -> Check:
        detail = f"{finding} {_measured_against(each.truth for each in self.runs)}"
        if not self.recorded and (short_s := FEWEST_RUNS * self.card.run_s - self.card.scored_s) > 0:
            more = f"It needs {spoken(short_s)} more of {self.card.scored_on} logs."
            return Check(name, "not_enough_data", f"{detail} {more}")
        if math.isnan(figure.value):
            return Check(name, "not_enough_data", f"{detail} {_more_runs(FEWEST_RUNS, self.card)}")
        check = within(name, figure, least, most, detail, self.card)
        if self.recorded and check.outcome == "not_enough_data":
            runs = max(FEWEST_RUNS - len(self.runs), len(self.runs))
            return replace(check, detail=f"{detail} {_more_runs(runs, self.card)}")
        return check


def _more_runs(runs: int, card: WearCard) -> str:
    return f"About {runs} more recorded worn runs among the {card.scored_on} logs would settle it."


def _best_sample(card: WearCard, usable: Callable[[Outcomes], Sequence[object]]) -> _Sample:
    """The recorded runs, once enough of them can answer the question."""
    enough = len(usable(card.recorded)) >= FEWEST_RUNS
    return _Sample(card, card.recorded if enough or not card.augmented else card.augmented)


def _caught(name: str, sample: _Sample, least: float) -> Check:
    runs = sample.runs
    figure = share([results.caught(each) for each in runs], sample.independent)
    finding = (
        f"The alarm sounds in time in {figure.value:.0%} of {len(runs)} worn run{'' if len(runs) == 1 else 's'} "
        f"(at least {least:.0%}). It misses {results.misses(runs)}, and sounds before the wear begins in "
        f"{sum(each.early_alarms > 0 for each in runs)}."
    )
    if not sample.recorded and (unseen := len(sample.card.augmented) - len(runs)):
        finding += f" That leaves out {unseen} of all {unseen + len(runs)}, whose wear no detector finds."
    return sample.check(name, figure, least, math.inf, finding)


def _visible(card: WearCard) -> _Sample:
    """Without the copies whose wear no detector finds: the limits under `wear` may be below this robot's noise."""
    seen = [
        each
        for each in card.augmented
        if each.truth != "augmentation" or any(each.delays_s.values()) or each.early_alarms
    ]
    return _Sample(card, seen or card.augmented)


def _once_lasting(run: RunOutcome) -> RunOutcome:
    """Count no alarm as sooner than `SHORTEST_CHANGE_S`: the gate waits for a change to last, and baselines do not."""
    soonest = min(SHORTEST_CHANGE_S, run.allowed_s)
    return replace(run, delays_s={name: each and max(each, soonest) for name, each in run.delays_s.items()})


def _delay(name: str, card: WearCard, rival: str, most: float) -> Check:
    sample, rivals = _best_sample(card, lambda runs: runs), card.rivals
    if rivals is None or rival not in rivals.settings:
        more = "Add longer healthy logs to data/."
        return Check(name, "not_enough_data", f"The training logs are too short for the {rival}. {more}")
    figure = resampled(
        lambda runs: results.capped_delay_ratio(runs, rival),
        list(map(_once_lasting, sample.runs)),
        sample.independent,
    )
    finding = f"The alarm's median delay is {figure.value:.2f} times a tuned {rival}'s (at most {most:g})."
    if any(missed := [results.misses(sample.runs), results.misses(sample.runs, rival)]):
        finding += (
            f" The gate misses {missed[0]} of {len(sample.runs)} runs and the {rival} {missed[1]}; "
            "a miss counts as an alarm at the wear limit."
        )
    check = sample.check(name, figure, -math.inf, most, finding)
    if check.outcome == "failed" and rivals.shortfall_s:
        more = f"It needs {spoken(rivals.shortfall_s)} more of training logs to set the {rival}'s threshold."
        return Check(check.name, "not_enough_data", f"{check.detail} {more}")
    return check


def _claims(runs: Outcomes) -> list[bool]:
    """Whether each named fault was right. An alarm that names none misleads nobody, and is left out."""
    return results.namings([each for each in runs if each.named is not None])


def _naming(card: WearCard, least: float) -> Check:
    sample = _best_sample(card, _claims)
    hits, alarms = _claims(sample.runs), len(results.namings(sample.runs))
    finding = (
        f"The gate names a fault 30 s after {len(hits)} of {alarms} alarms. The part and the kind of wear are "
        f"right in {sum(hits)} of those (at least {least:.0%})."
        if hits
        else "No alarm named a fault."
    )
    return sample.check("wear_naming", share(hits, sample.independent), least, math.inf, finding)


def _time_left(card: WearCard, limits: WearReleaseSettings) -> Check:
    sample = _best_sample(card, results.countdowns)
    cases = results.countdowns(sample.runs)
    hits, least, most = results.covered(cases), limits.min_time_left_coverage, limits.max_interval_score_ratio
    coverage = share(hits, sample.independent)
    if not hits:
        return sample.check("time_left", coverage, least, math.inf, "No alarm estimated the time left.")
    held = f"The true time left is in its 90% interval for {sum(hits)} of {len(hits)} alarms (at least {least:.0%})"
    shortest, longest = results.best_constant(cases)
    if longest < _VARIED * shortest:
        finding = f"{held}. The true times vary too little for a comparison with a fixed interval."
        return sample.check("time_left", coverage, least, math.inf, finding)
    score = resampled(results.interval_score_ratio, cases, sample.independent)
    finding = (
        f"{held}. The interval score is {score.value:.2f} times the best fixed interval's (at most {most:g})."
    )
    return worst(
        sample.check("time_left", *bounds, finding)
        for bounds in ((coverage, least, math.inf), (score, -math.inf, most))
    )


def _counterfactual(
    name: str,
    card: WearCard,
    figure: Callable[[Sequence[Shift]], float],
    least: float,
    most: float,
    wording: str,
) -> Check:
    """`wording` has a place for each kind's figure. The worst kind decides."""
    kinds = results.grouped(card.shifts, lambda each: each.kind)
    estimates = {
        kind: resampled(figure, shifts, card.scored_s / card.pair_s) for kind, shifts in kinds.items()
    }
    listed = ", ".join(f"{each.value:.3g} for {kind}" for kind, each in estimates.items())
    detail = f"{wording.format(listed)} {_measured_against(each.truth for each in card.shifts)}"
    return worst(within(name, each, least, most, detail, card) for each in estimates.values())


def _realism(card: WearCard, most: float) -> Check:
    name, auc = "augmentation_realism", card.realism
    if auc is None:
        more = f"About {spoken(3 * card.scored_s)} more of {card.scored_on} logs would settle it."
        return Check(name, "not_enough_data", f"There are too few windows to train a classifier. {more}")
    detail = (
        f"A classifier tells the healthy logs from synthetic copies with zero wear at an AUC of {auc.value:.2f} "
        f"(at most {most:g}; 0.5 is chance)."
    )
    return within(name, auc, -math.inf, most, detail, card)


def whatif_checks(card: WearCard, limits: WearReleaseSettings) -> tuple[Check, ...]:
    """The checks on the direction and the size of the what-if forecasts."""
    least, factor = limits.min_cosine, limits.max_size_factor
    direction = f"The cosine between the forecast and the true effect of wear is {{}} (at least {least:g})."
    size = f"The forecast effect of wear, divided by the true one, is {{}} (allowed: {1 / factor:.2g} to {factor:g})."
    return (
        _counterfactual("counterfactual_direction", card, cosine, least, math.inf, direction),
        _counterfactual("counterfactual_size", card, size_ratio, 1 / factor, factor, size),
    )


def wear_checks(card: WearCard, limits: WearReleaseSettings) -> tuple[Check, ...]:
    """A check that does not apply is left out: a gate that knows no faults names none, and forecasts none."""
    checks = []
    if card.recorded:
        checks.append(_caught("recorded_wear_caught", _Sample(card, card.recorded), limits.min_caught_share))
    if card.augmented:
        checks += [
            _caught("wear_caught", _visible(card), limits.min_caught_share),
            _delay("wear_delay", card, ARX, limits.max_delay_ratio),
            _delay("plain_chart", card, CHART, limits.max_delay_ratio),
        ]
    if card.shifts or results.namings(card.recorded):
        checks += [_naming(card, limits.min_named_share), _time_left(card, limits)]
    if card.shifts:
        checks += [*whatif_checks(card, limits), _realism(card, limits.max_realism_auc)]
    return tuple(checks)

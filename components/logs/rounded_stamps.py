"""A loop's period from stamps that are rounded to a place almost as long, such as hundredths of a second.

Rounding lengthens steps at an even beat, and lost rows do so at random. Times are counted in those places.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SYSTEM_TICKS_S = (0.0145, 0.0165)  # of Windows' clock, and of a USB serial adapter
SUSPECT, UNLIKELY = 5.5, 9.0  # minus the logarithm of a probability
_FEW_PLACES = 4  # in a step. With more, rounding is no worse than jitter.
_PIECE, _MOST_PIECES = 4096, 16
_STALL, _JUDGED = 10, 400  # places
_SLOW_BEATS = (
    10,
    220,
)  # places. A faster beat shows in the spectrum, and a slower one is under 0.5% of the rate.


class Line(NamedTuple):
    period: float
    """In decimal places of the stamps."""
    certain: bool


def last_place(runs: list[Floats]) -> float | None:
    """The power of ten, the system's tick or float32's power of two, in seconds, if every step is a few of them."""
    steps = np.concatenate([np.diff(each) for each in runs])
    if not (mean := steps.mean()) > 0:
        return None
    places = [(float(10 ** np.floor(np.log10(1.3 * mean))), 0.05)]
    one, two, three = (
        steps[(steps > ticks * SYSTEM_TICKS_S[0]) & (steps < ticks * SYSTEM_TICKS_S[1])] / ticks
        for ticks in (1, 2, 3)
    )
    if len(ticks := one if len(one) or not len(three) else two):
        places.append((float(steps.sum() / np.rint(steps / ticks.mean()).sum()), 0.1))
    binary = float(2 ** np.floor(np.log2(1.3 * mean)))
    places += [(binary, 0.02), (binary / 2, 0.02)]
    for place, slack in places:
        if mean < _FEW_PLACES * place and np.abs(steps / place - np.rint(steps / place)).max() < slack:
            return place
    return None


def on_one_line(counts: Floats) -> Line | None:
    """If no stamp is a place off a straight line, and chance would seldom have put them there."""
    steps, rows = np.diff(counts), np.arange(len(counts))
    if np.ptp(steps) != 1:
        return None
    size, long = len(steps), int(np.sum(steps == steps.max()))
    slopes = steps.mean() + np.linspace(-1, 1, 41) / size
    widths = np.array([np.ptp(counts - slope * rows) for slope in slopes])
    # Of all the orders of these steps, about a fifth of `size` squared keep to a line.
    orders = math.lgamma(size + 1) - math.lgamma(long + 1) - math.lgamma(size - long + 1)
    surprise = orders - math.log(size**2 / 5)
    if widths.min() > 1.02 or surprise < SUSPECT:
        return None
    return Line(float(slopes[widths.argmin()]), surprise > UNLIKELY)


def beat(counts: list[Floats], mean: float) -> Line | None:
    """From the beat of the loop against the clock. Lost rows and jitter do not move it.

    A loop at `f` rows in each place makes a line at `f` in the spectrum of the rows in each place, whose height is
    sinc(f) for each row.
    """
    size = 1 << 16
    pieces = [
        piece - piece[0]
        for each in counts
        for piece in np.array_split(each, int(each[-1] // _PIECE) + 1)
        if len(piece) > 1
    ][:_MOST_PIECES]
    power, chance, whole = np.zeros(size), 0.0, 0.0
    for piece in pieces:
        rows = np.bincount(piece.astype(np.int64).clip(0)).astype(np.float64)
        rows -= rows.mean()
        power += np.abs(np.fft.fft(rows, size)) ** 2
        chance, whole = chance + float(rows @ rows), whole + len(piece) ** 2
    rates, width = np.arange(size) / size, 1 / max(each[-1] for each in pieces)
    searched = (rates * mean > 0.99 - width) & (rates * mean < 1.25) & (rates < 1 - 3 * width)
    own = np.where(searched, power, 0.0)
    peaks = np.flatnonzero((own > 0.5 * own.max()) & (own >= np.roll(power, 1)) & (own > np.roll(power, -1)))
    # Rows that are lost in regular bursts make higher lines than rounding can.
    heights = np.sqrt(power[peaks] / whole) / np.sinc(rates[peaks])
    if not 0 < len(peaks) <= 20 or heights.max() > 1.4:
        return None
    # Harmonics and aliases make lines too. The loop's is the slowest that leaves a cycle for every row.
    late = [lateness(pieces, 1 / rates[each]) for each in peaks]
    slowest = int(np.argmax(np.less(late, late[-1] + 0.5)))
    best, height = peaks[slowest], heights[slowest]
    rate, reach = float(rates[best]), int(40 * width * size)
    around = np.take(power, np.arange(best - reach, best + reach), mode="wrap")
    chance = max(chance, 1.3 * float(np.median(around)))
    if abs(1 / rate - round(1 / rate)) < 2 * width or height < 0.15 or late[slowest] > 1.5:
        return None
    excess = (power[best] / chance - 1) / (11 / len(pieces) + 4 / math.sqrt(len(pieces)))
    return Line(1 / rate, excess > 1) if excess > (0.75 if height > 0.6 else 1) else None


def slow_beat(counts: Floats) -> Line | None:
    """For a loop within a tenth of its clock's rate, whose beat lost rows would hide in the spectrum."""
    places = counts[counts < 2 * _PIECE].astype(np.int64).clip(0)
    rows = np.bincount(places)
    tied = np.flatnonzero(rows > 1)
    return (_from_ties(rows, tied) if len(tied) > 3 else None) or _from_gaps(rows[:_PIECE])


def _from_gaps(rows: NDArray[np.int64]) -> Line | None:
    """A loop at 98 Hz leaves every fiftieth hundredth empty, whatever else it loses. `rows` are those in each."""
    gaps, size = np.flatnonzero(rows == 0), len(rows)
    # Rows that are lost in regular bursts, or that a regular stall delays, leave wider gaps than rounding.
    before, after = np.r_[1, rows[:-1]], np.r_[rows[1:], 1]
    wide = (rows == 0) & ((before == 0) | (after == 0))
    best: tuple[float, float] = 0.0, 0.0
    for reach in (0, 1, 2):  # places by which jitter moves a gap
        near = np.convolve(rows == 0, np.ones(2 * reach + 1), "same") > 0
        either = near | np.r_[near[1:], False]
        if not 0 < (chance := float(either.mean())) < 0.7:
            break
        first, last, beats = _combs(gaps, size)
        tried, spacing, alive = np.bincount(beats), (last - first) / beats, np.arange(len(beats))
        for tooth in range(1, int(beats.max(initial=0))):
            at = first[alive] + np.minimum(tooth, beats[alive]) * spacing[alive]
            alive = alive[np.where(at % 1 == 0, near[at.astype(np.int64)], either[at.astype(np.int64)])]
        for comb in alive[np.argsort(-beats[alive])[:1]]:
            teeth = np.rint(np.linspace(first[comb], last[comb], beats[comb] + 1)).astype(np.int64)
            surprise = -(beats[comb] - 1) * math.log(chance) - math.log(tried[beats[comb]])
            # A faster beat has every second or third of its gaps on such a comb.
            finer = (
                np.linspace(teeth[0], teeth[-1], parts * beats[comb] + 1)
                for parts in range(2, int(spacing[comb] / 2.4) + 1)
            )
            if any(either[each.astype(np.int64)].mean() > 0.2 * chance + 0.8 for each in finer):
                return None
            if wide[teeth].mean() < 0.6 and 2 * np.sum(rows > 1) < len(teeth):
                best = max(best, (surprise, float(spacing[comb])))
    surprise, places = best
    return Line(places / (places - 1), surprise > UNLIKELY) if surprise > SUSPECT else None


def _combs(gaps: NDArray[np.int64], size: int) -> tuple[NDArray[np.int64], ...]:
    """(combs,) the first and the last gap, and the beats between them, of each even comb that would span the log."""
    least, most = _SLOW_BEATS
    first, last, beats = np.meshgrid(
        gaps[gaps <= most][:64], gaps[gaps >= size - most - 1][-64:], np.arange(3, size // least), sparse=True
    )
    spacing = (last - first) / beats
    spans = (np.maximum(first, size - 1 - last) <= spacing + 1) & (spacing >= least) & (spacing <= most)
    return tuple(np.broadcast_to(each, spans.shape)[spans] for each in (first, last, beats))


def _from_ties(rows: NDArray[np.int64], tied: NDArray[np.int64]) -> Line | None:
    """Jitter puts two rows in one place only while the loop passes a place's edge, which it does once in each beat."""
    size = 1 << 16
    spectrum = np.fft.rfft(rows > 1, size)
    searched = np.arange(size // _SLOW_BEATS[1], size // _SLOW_BEATS[0])
    searched = searched[searched * len(rows) > 3 * size]
    if not len(searched):
        return None
    height = np.abs(spectrum[searched]) / len(tied)
    strong = np.flatnonzero(height > 0.85 * height.max())
    best = strong[0] + int(height[strong[0] : strong[0] + size // len(rows)].argmax())
    surprise = len(tied) * height[best] ** 2
    if height[best] < 0.7 or surprise < SUSPECT + 2:
        return None
    # Each passing costs a slower loop one row, and gives a faster loop one. A regular stall does neither.
    rate = searched[best] / size
    turns = np.arange(len(rows)) * rate + np.angle(spectrum[searched[best]]) / (2 * np.pi)
    off = np.abs(turns := turns - np.rint(turns))
    passing = off <= min(float(np.quantile(off[tied], 0.9)) + 2 * rate, 0.35)
    places = passing.mean() / rate
    gained = float((rows[passing].mean() - rows[~passing].mean()) * places)
    error = math.sqrt(rows[~passing].var() / (passing.sum() * (~passing).mean())) * places
    # Its gaps come just before the ties that catch up with them.
    sides = np.sign(turns[(rows == 0) & (off < min(_STALL * rate, 0.35))])
    if abs(gained) < max(0.5, 1 - 3 * error) or (gained > 0 and sides.sum() < -2.5 * math.sqrt(len(sides))):
        return None
    return Line(1 / (1 + math.copysign(rate, gained)), surprise > UNLIKELY and abs(gained) > 2.5 * error)


def lateness(counts: list[Floats], period: float) -> float:
    """In periods, how much later the stamps are on average than those after them allow at this period."""
    behind = [each / period - np.arange(len(each)) for each in counts]
    return float(np.concatenate([each - np.minimum.accumulate(each[::-1])[::-1] for each in behind]).mean())


def evenness(counts: list[Floats], mean: float) -> float:
    """How unlikely it is that steps which were lengthened at random are spread so evenly, as minus a logarithm."""
    extra, size = mean % 1, sum(map(len, counts))
    if min(extra, 1 - extra) * size < 6:
        return 0.0
    rows = math.ceil(1.5 / min(extra, 1 - extra))
    by_one_place = sum(int(np.sum(np.diff(each) == mean // 1 + 1)) for each in counts)
    if 2 * rows > len(counts[0]) or by_one_place < 0.5 * extra * size:
        return 0.0
    spans = np.concatenate([each[rows:] - each[:-rows] for each in counts])
    share = max(float(spans.var()) / (rows * extra * (1 + extra if mean < 2 else 1 - extra)), 0.01)
    # Chernoff's bound on the variance of overlapping sums.
    return 0.75 * size / rows * (share - 1 - math.log(share)) if share < 0.6 else 0.0


def slower_loop_fits(counts: Floats) -> bool:
    """Whether a loop below the clock's rate explains a short log's empty places far better than lost rows alone."""
    span, rows = counts[-1] + 1, len(counts)
    if rows < 12 or not rows + 2 <= span <= _JUDGED or np.diff(counts).min() < 1:
        return False
    spacing = max(0.02 / span, 0.0005)
    rates = np.arange((rows - 1) / span, min(1, 1.3 * rows / span), spacing)
    # A loop at such a rate never stamps the places in one arc of its phase.
    turns = np.sort(np.outer(rates, counts) % 1, axis=1)
    phases = np.diff(turns, append=turns[:, :1] + 1).max(axis=1) - (1 - rates)
    rates, phases = rates[phases > 0], phases[phases > 0]

    def losing(lost: float) -> float:
        return math.lgamma(lost + 1) - math.lgamma(lost + rows + 2)

    odds = np.exp([losing(max(rate * span - rows, 0)) - losing(span - rows) for rate in rates])
    prior = spacing / np.maximum(1 - rates, 0.01) / 4  # as likely to be 1 or 2% slower as 10 or 20%
    return bool(np.sum(odds * phases * prior) > 20)


def has_a_rival(seconds: Floats, place: float, period: float) -> bool:
    """Whether rounding would make the stamps of a loop at a nearby rate look like these, where some rows are lost."""
    rate = place / period
    if (whole := round(rate)) < 1 or abs(rate / whole - 1) > 0.002:
        # Rates on either side of a half or a whole number of rows in each place beat alike.
        return 0.002 < abs(round(2 * rate) / 2 / rate - 1) < 0.015
    counts = np.r_[0, np.cumsum(np.rint(np.diff(seconds) / place))]
    rows = np.bincount(counts[counts < 2 * _PIECE].astype(np.int64).clip(0))
    if whole > 1 and len(rows) > 2:
        if rows.max() > whole or SYSTEM_TICKS_S[0] < place < SYSTEM_TICKS_S[1]:
            return True  # such a beat is faint, and nobody aims at a multiple of the system's tick
        off = rows[1:-1] - rows[1:-1].mean()
        power = np.abs(np.fft.rfft(off, 4 * len(off))[int(0.016 * whole * len(off)) + 1 :]) ** 2
        if power.max(initial=0.0) > (SUSPECT + math.log(len(off))) * (off @ off):
            return True
    # A place with a row too many may be where another rate passed the clock's. That shows only if it does so often.
    quiet = np.diff(np.r_[0, np.flatnonzero(rows > whole), len(rows)])
    return bool(
        len(quiet) > 1 and len(rows) < _PIECE / 2 and (len(rows) < _JUDGED or quiet @ quiet > 80 * len(rows))
    )

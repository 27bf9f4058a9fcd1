"""The days in logs' names. The names are read together, since `25.03.2026` settles what `03.04.2026` means."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NAMED = rf"(?<![a-z])(?:{_MONTHS})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])"
_END = r"(?=\D|$|\d{6}(?!\d))"  # a time may follow at once
_FULL = re.compile(
    r"(?<!\d)(?:"
    # Numbers may stand on both sides of a year, as in 25_03_2026_10_05, and either pair may be the date's.
    r"(?:(\d\d?)([-_. ])(\d\d?)\2)?(20\d\d)(?:([-_.])(\d\d?)\5(\d\d?)" + _END + r"|(?(1)(?!\d)|(?!)))"
    rf"|(20\d\d)(0\d|1[0-2])(\d\d){_END}|(\d\d)(\d\d)(20\d\d){_END})"
)
_WORDED = tuple(
    re.compile(r"(?<!\d)" + r"[-_., ]*".join(fields) + r"(?!\d)", re.IGNORECASE | re.ASCII)
    for year, month, day in [(r"(?P<y>20\d\d)", f"(?P<m>{_NAMED})", r"(?P<d>\d\d?)(?!\d)")]
    for fields in ((day, month, year), (month, day, year), (year, month, day))
)
_SHORT = re.compile(r"(?<!\d)(\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")
_SHORT_YEARS = range(20, 40)


class _Date(NamedTuple):
    """Something in a name that may be a date."""

    style: tuple[bool, str]
    """Whether its year has two digits, and what stands between its numbers."""
    depth: int
    """The folders above it."""
    days: dict[str, str]
    """By the order in which its numbers are read."""


def days_in(names: Sequence[str]) -> list[tuple[str, ...]]:
    """For each name: no day, its day, or a day for each of the readings that the names leave open."""
    seen = [list(_dates(name)) for name in names]
    found = [[each for each in own if each.days] for own in seen]
    styles = defaultdict(list)
    for each in (each for own in found for each in own):
        styles[each.style].append(each.days)
    # Six digits are as often a time or a number, so they count only if one order makes dates of them all.
    refuted = {each.style for own in seen for each in own if each.style[0] and not each.days}
    orders = {style: _orders(own) if style not in refuted else [] for style, own in styles.items()}
    rows = [
        [
            (each.depth, tuple(each.days[order] for order in orders[each.style] or each.days))
            for each in own
            if orders[each.style] or not each.style[0]
        ]
        for own in found
    ]
    layouts = defaultdict(list)
    for row in rows:
        layouts[tuple(depth for depth, _ in row)].append([days for _, days in row])
    # Of several dates in a name, a calibration's or a backup's is shared by the logs of many days.
    places = {
        layout: max(reversed(range(len(layout))), key=lambda at: len({row[at] for row in own}), default=0)
        for layout, own in layouts.items()
    }
    return [row[places[tuple(depth for depth, _ in row)]][1] if row else () for row in rows]


def _orders(dates: Sequence[dict[str, str]]) -> list[str]:
    """The orders that fit all the dates of one style. One that tells days apart beats one that does not."""
    read = {tuple(each[o] for each in dates): o for o in dates[0] if all(o in each for each in dates)}
    return [order for days, order in read.items() if len(set(days)) > 1] or list(read.values())


def _dates(name: str) -> Iterator[_Date]:
    for worded in _WORDED:
        name = worded.sub(lambda m: f" {m['y']}-{_MONTHS.index(m['m'][:3].lower()) // 4 + 1}-{m['d']} ", name)
    full = []
    for m in _FULL.finditer(name):
        first, second, year = m[1] or m[11], m[3] or m[12], m[4] or m[8] or m[13]
        days = _valid(
            ymd=(year, m[6] or m[9], m[7] or m[10]), dmy=(year, second, first), mdy=(year, first, second)
        )
        if "ymd" in days and m[5] == "-" != m[2] and not name.startswith("-", m.end()):
            days = {"ymd": days["ymd"]}  # 2026-03-25 is a date, whatever numbers come before it
        full.append(_Date((False, re.sub(r"\d+", "0", m[0])), name.count("/", 0, m.start()), days))
    yield from full
    for m in () if any(each.days for each in full) else _SHORT.finditer(name):
        a, b, c = m.group(1, 3, 4)
        orders = {"ymd": (a, b, c), "dmy": (c, b, a), "mdy": (c, a, b)}
        days = _valid(**{o: (f"20{y}", *rest) for o, (y, *rest) in orders.items() if int(y) in _SHORT_YEARS})
        yield _Date((True, m[2]), name.count("/", 0, m.start()), days)


def _valid(**orders: Sequence[str]) -> dict[str, str]:
    days = {}
    for order, numbers in orders.items():
        with suppress(TypeError, ValueError):  # they are not there, or are no date
            days[order] = date(*map(int, numbers)).isoformat()
    return days

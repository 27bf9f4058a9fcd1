"""The days that logs' names give."""

from datetime import date, timedelta

import pytest

from softgate.pipelines.trend.dates import days_in

DAYS = [date(2026, 3, 25) + timedelta(number) for number in range(12)]


@pytest.mark.parametrize(
    "form",
    [
        "{0:%Y-%m-%d}_run0.csv",
        "{0:%Y%m%d}120000.csv",
        "{0:%Y_%m_%d}-08_05_21.bag",
        "{0.year}-{0.month}-{0.day}.csv",
        "{0:%d.%m.%Y}.csv",
        "{0.day}.{0.month}.{0.year}/log.csv",
        "{0:%m-%d-%Y}.csv",
        "{0:%d%m%Y}.csv",
        "{0:%d_%m_%Y}_10_05_00.csv",
        "{0:%d.%m.%y}.csv",
        "log_{0:%y%m%d}.csv",
        "{0:%d-%b-%Y}.csv",
        "{0:%B} {0.day}, {0.year}.csv",
        "arm_1_{1}_{0:%Y-%m-%d}.csv",
        "{0:%Y-%m-%d}/10-{1:02}-21.csv",
        "{0:%Y-%m-%d}/arm_cal20260110.csv",
        "{0:%Y-%m-%d}_cal20260110.csv",
        "backup_2026-04-20/{0:%d.%m.%Y}.csv",
    ],
)
def test_the_day_is_read_however_it_is_written(form):
    names = [form.format(day, number) for number, day in enumerate(DAYS, 1)]
    assert days_in(names) == [(day.isoformat(),) for day in DAYS]


def test_only_another_name_settles_which_number_is_the_month():
    assert days_in(["03.04.2026.csv"]) == [("2026-04-03", "2026-03-04")]
    assert days_in(["03.04.2026.csv", "old/25.03.2026.csv"])[0] == ("2026-04-03",)
    assert days_in(["03.04.2026.csv", "old/03.25.2026.csv"])[0] == ("2026-03-04",)


def test_other_numbers_are_no_dates():
    names = ["run_250101.csv", "run_250199.csv", "2026/run_3.csv", "marker_1_2026.csv", "1774429200.csv"]
    assert days_in(names) == [()] * len(names)

"""MDF, ULog and TDMS, and the extras that two of them need."""

import struct
import sys

import numpy as np
import pytest
from asammdf import MDF, Signal
from nptdms import ChannelObject, TdmsWriter

from softgate.edge.errors import InputError
from tests.components.logs.readers.reading import K, P, T, U, assert_reads, blanked, contents, rate_of
from tests.components.logs.writers import tdms


def mdf(folder, version, *groups):
    with MDF(version=version) as stored:
        for group in groups:
            stored.append(group)
        return stored.save(folder / "log").rename(folder / "log")


@pytest.mark.parametrize("version", ["3.30", "4.10"])
def test_mdf_groups_keep_their_rates_conversions_and_signals_apart(tmp_path, version):
    counts = Signal(K.astype("i2"), T, "kPa", "p", conversion={"a": 0.5, "b": 1.0})
    slow = [[Signal(values[::2], T[::2], name="x")] for values in (P, U)]
    expected = {"p": K / 2 + 1}, {"group2.x": P[::2]}, {"group3.x": U[::2]}
    read = assert_reads(mdf(tmp_path, version, [counts], *slow), *expected)
    assert (list(map(rate_of, read.tables)), read.tables[0].units) == ([10, 5, 5], {"p": "kPa"})


def test_mdf_invalid_samples_are_missing_and_states_are_numbers(tmp_path):
    states = {"val_0": 0, "text_0": b"off", "val_1": 1, "text_1": b"on"}
    signals = [
        Signal(P, T, name="p", invalidation_bits=K == 7),
        Signal(K % 2, T, name="valve", conversion=states),
        Signal(np.rec.fromarrays([np.c_[P, U]], dtype=[("q", "f8", (2,))]), T, name="q"),
        Signal(K, T, name="twice", conversion={"formula": "2 * X"}),
        Signal(K, T, name="script", conversion={"formula": "print(X)"}),
        Signal(np.array([b"ok"] * 60), T, name="news", encoding="latin-1"),
    ]
    expected = {"p": blanked(P, [7]), "valve": K % 2, "q[0]": P, "q[1]": U, "twice": 2 * K}
    assert "script, news" in assert_reads(mdf(tmp_path, "4.10", signals), expected).notes[0]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_cut_mdf_is_refused_with_nothing_printed(tmp_path, capfd):
    path = mdf(tmp_path, "4.10", [Signal(P, T, name="p")])
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged or unfinished MDF file"):
        contents(path)
    assert capfd.readouterr() == ("", "")


def test_ulog_instances_are_kept_apart(tmp_path, capsys):
    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    parts = [
        b"ULog\x01\x12\x35\x01" + bytes(8),
        message(b"F", b"baro:uint64_t timestamp;float[2] p;char[2] id;"),
    ]
    parts += (message(b"A", struct.pack("<BH", instance, instance) + b"baro") for instance in (0, 1))
    for k in K:
        parts += (
            message(b"D", struct.pack("<HQff2s", n, 5000 * (k + 1), P[k] + n, U[k], b"ab")) for n in (0, 1, 9)
        )
    (tmp_path / "log").write_bytes(b"".join(parts) + parts[-2][:9])
    read = assert_reads(
        tmp_path / "log", {"baro.p[0]": P, "baro.p[1]": U}, {"baro_1.p[0]": P + 1, "baro_1.p[1]": U}
    )
    assert (rate_of(read.tables[1]), capsys.readouterr().out) == (200, "")


def test_tdms_applies_only_as_many_scales_as_it_declares(tmp_path):
    scales = {"NI_Number_Of_Scales": 1}
    for k, slope in enumerate((2.0, 10.0)):
        own = {"Scale_Type": "Linear", "Linear_Slope": slope, "Linear_Y_Intercept": 0.0}
        scales |= {f"NI_Scale[{k}]_{key}": value for key, value in own.items()}
    assert_reads(tdms(tmp_path / "log", {"rig": {"p": (P, scales)}}), {"p": 2 * P})


def test_tdms_reads_a_short_last_chunk_and_a_tail_of_zeros(tmp_path):
    whole = bytearray(tdms(path := tmp_path / "log", {"rig": {"p": P[:40]}}).read_bytes() + P[40:].tobytes())
    struct.pack_into("<Q", whole, 12, len(whole) - 28)
    path.write_bytes(whole)
    assert not assert_reads(path, {"p": P}).notes
    path.write_bytes(whole + bytes(4096))
    assert "not closed" in assert_reads(path, {"p": P}).notes[0]


def test_a_tdms_waveform_starts_with_its_first_segment(tmp_path):
    with TdmsWriter(tmp_path / "log") as writer:
        for k in range(3):
            timing = {"wf_increment": 0.1, "wf_start_time": np.datetime64(1_700_000_000 + 2 * k, "s")}
            writer.write_segment([ChannelObject("rig", "p", P[20 * k : 20 * k + 20], timing)])
    assert assert_reads(tmp_path / "log", {"p": P}).tables[0].stamps.origin_s == 1_700_000_000


@pytest.mark.parametrize(
    ("head", "library", "extra"), [(b"TDSm", "nptdms", "tdms"), (b"MDF     4.10", "asammdf", "mdf")]
)
def test_a_missing_extra_is_named_with_its_install_line(tmp_path, monkeypatch, head, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    (tmp_path / "log").write_bytes(head)
    with pytest.raises(InputError, match=rf"{extra.upper()} file.*pip install '\.\[{extra}\]'"):
        contents(tmp_path / "log")

import pytest

from softgate.components.benchmark.certificate import Certificate, Check, SealedLook
from softgate.components.seal.compare import combine, unsealed

LOOK = SealedLook(2, 5, "2030-01-01T00:00:00+00:00", ("They differ.",))


def certificate(part, outcome):
    return Certificate("abc", (Check("trust", outcome, part), Check("latency", "passed", "Quick.")), part)


@pytest.mark.parametrize(
    ("on_validation", "on_seal", "verdict", "quoted"),
    [
        ("passed", "passed", "certified", "Sealed logs: sealed"),
        ("passed", "failed", "refused", "Sealed logs: sealed"),
        ("not_enough_data", "failed", "refused", "Sealed logs: sealed"),
        ("passed", "not_enough_data", "provisional", "Sealed logs: sealed"),
        ("not_enough_data", "passed", "provisional", "Validation logs: validation"),
        ("withdrawn", "passed", "certified", "Validation logs: validation"),
        ("withdrawn", "failed", "refused", "Sealed logs: sealed"),
    ],
)
def test_each_check_ends_as_the_worse_of_the_two_parts(on_validation, on_seal, verdict, quoted, tmp_path):
    final = combine(certificate("validation", on_validation), certificate("sealed", on_seal), LOOK)
    assert (final.verdict, [check.detail for check in final.checks]) == (verdict, [quoted, "Quick."])
    final.save(tmp_path / "certificate.json")
    assert Certificate.load(tmp_path / "certificate.json") == final


def test_a_check_that_only_the_seal_could_make_counts():
    sealed = Certificate("abc", (Check("detection", "failed", ""),), "sealed")
    assert combine(certificate("validation", "passed"), sealed, LOOK).verdict == "refused"


def test_validation_alone_certifies_nothing():
    assert unsealed(certificate("validation", "passed"), "No seal.").verdict == "provisional"

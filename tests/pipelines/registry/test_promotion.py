"""Who becomes champion, by a run, by the alias in MLflow, or from a terminal."""

import errno
import json
import os
import shutil
from dataclasses import replace

import pytest

from softgate.components.benchmark.certificate import Certificate
from softgate.components.benchmark.certification.comparison import Figure
from softgate.components.logs.split.ledger import read_ledger, write_ledger
from softgate.edge.delivery.signatures import LATEST, SIGNATURE, Announcement, read_keys, verify_folder
from softgate.edge.runtime.bundle import ONNX, Bundle
from softgate.pipelines.artifacts.folds import FoldGates
from softgate.pipelines.commands.promote import promote
from softgate.pipelines.registry import publish
from softgate.pipelines.registry.aliases import apply_alias_request
from softgate.pipelines.registry.champions import _left_behind
from softgate.pipelines.registry.comparison import compare_with_champion, decide
from softgate.pipelines.registry.history import History, Move, moves_path
from softgate.pipelines.registry.local_versions import kept_version
from softgate.pipelines.registry.mlflow_location import local_database
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.promotion import promote as promote_candidate
from softgate.pipelines.stages import benchmark
from softgate.pipelines.workspace.candidate import Candidate
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release, champion_folder, read_champion
from tests.pipelines.candidates import recertify, release, retune, with_settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rivals(first_run, tmp_path_factory):
    """Version 1 is champion, 2 is the challenger and the candidate, and 3 is refused. Promotion is manual."""
    root = shutil.copytree(first_run[0].root, tmp_path_factory.mktemp("rivals") / "robot", symlinks=True)
    workspace = with_settings(Workspace(root), promotion={"mode": "manual"})
    retune(workspace, 1.01)
    assert release(workspace).outcome == "challenger"
    usual = workspace.settings.release.max_error_ratio
    recertify(strict := with_settings(workspace, release={"max_error_ratio": 0.01}))
    assert release(strict).outcome == "refused"
    recertify(workspace := with_settings(workspace, release={"max_error_ratio": usual}))
    assert release(workspace).version == 2
    return workspace


@pytest.fixture
def workspace(rivals, softgate, tmp_path, monkeypatch):
    monkeypatch.chdir(root := shutil.copytree(rivals.root, tmp_path / "robot", symlinks=True))
    return Workspace(root)


def announcement(workspace):
    keys = read_keys(workspace.releases / "key.pub")
    news = Announcement.read((workspace.releases / LATEST).read_bytes(), keys, LATEST)
    assert verify_folder(workspace.releases / news.folder, keys) == news.contents
    return news


def aliases(workspace):
    held = Registry.open(workspace).client.get_registered_model("robot").aliases
    return {alias: int(number) for alias, number in held.items()}


def champion(workspace):
    """The version on which the link, the robots' pointer, the record and the alias all agree."""
    recorded = History.load(workspace).changes[-1].champion
    (number,) = {
        read_champion(workspace).version,
        announcement(workspace).version,
        recorded.version,
        aliases(workspace)["champion"],
    }
    return number


def shown(workspace, number):
    return Registry.open(workspace).client.get_model_version("robot", str(number))


def click(workspace, number):
    registry = Registry.open(workspace)
    registry.client.set_registered_model_alias("robot", "champion", str(number))
    return apply_alias_request(registry, workspace)


def test_a_challenger_waits_for_a_person_and_shows_its_figures(workspace, softgate):
    assert (champion(workspace), aliases(workspace)["challenger"]) == (1, 2)
    assert len(list(workspace.releases.glob("v*"))) == 1
    version = shown(workspace, 2)
    assert "level with version 1" in version.tags["comparison"]
    assert {"verdict", "forecast_error", "trust", "false_alarms"} <= set(version.tags)
    assert f"runs/{version.run_id}/artifacts/index.html" in version.description
    status = softgate("status").out
    assert status.startswith("Next        Read why the challenger waits. `softgate promote`")
    assert "Promotion is manual" in status


def test_a_run_promotes_an_equal_and_holds_back_a_worse_one(workspace):
    workspace = with_settings(workspace, promotion={"mode": "automatic"}, release={"min_trust_share": 0.0})
    assert "level with version 1" in release(workspace).headline
    assert (champion(workspace), aliases(workspace)) == (2, {"champion": 2})

    retune(workspace, 0.3)
    promotion = release(workspace)

    assert (promotion.outcome, champion(workspace), aliases(workspace)["challenger"]) == ("challenger", 2, 4)
    assert "It is worse than version 2 on the same logs. It trusts" in promotion.headline

    # As `softgate maintenance accept` leaves it: the champion is of another robot.
    write_ledger(read_ledger(workspace.ledger).model_copy(update={"reference": (1, 1)}), workspace.ledger)
    assert "healthy has changed since version 2" in release(workspace).headline


def dulled(workspace, factor):
    """Release a candidate that needs a change that much larger than the last one did."""
    bundle = Bundle.load(workspace.bundle)
    bundle.thresholds.charts.charts.gain[:] /= factor
    bundle.thresholds.faults.margin[:] *= factor
    bundle.thresholds.faults.limit[:] *= factor
    replace(bundle).save(workspace.bundle, (workspace.bundle / ONNX).read_bytes(), {})
    benchmark.run(workspace)
    return release(workspace)


def test_small_losses_of_sensitivity_do_not_add_up_without_a_persons_word(workspace, softgate):
    workspace = with_settings(workspace, promotion={"mode": "automatic"})
    assert dulled(workspace, 1.2).outcome == "champion"
    held_back = dulled(workspace, 1.25)
    assert held_back.outcome == "challenger"
    assert "It is less sensitive than version 1" in held_back.headline
    softgate("promote")
    assert dulled(workspace, 1.05).outcome == "champion"


def test_a_challenger_with_other_channels_waits(workspace):
    bundle = Bundle.load(workspace.bundle)
    swapped = replace(bundle, model=replace(bundle.model, sensors=bundle.sensors[::-1]))
    candidate = Candidate(swapped, Certificate.load(workspace.final_certificate))
    contest = compare_with_champion(workspace, candidate, read_champion(workspace))
    assert (contest.won, "cannot be compared" in contest.finding) == (False, True)


def contest_in(workspace):
    candidate = Candidate(Bundle.load(workspace.bundle), Certificate.load(workspace.final_certificate))
    return compare_with_champion(workspace, candidate, read_champion(workspace))


def test_on_each_log_the_champion_is_stood_in_for_by_the_fold_that_held_it_out(workspace):
    # The two have the same models, in another order. Any other pairing would give the champion other errors.
    folder = kept_version(workspace, 1).folds
    folds = FoldGates.load(folder, Bundle.load(champion_folder(workspace)))
    replace(folds, bundles=folds.bundles[::-1], spans=folds.spans[::-1]).save(folder)
    error = contest_in(workspace).figures[0]
    assert (error.name, error.champion) == ("forecast_error", pytest.approx(error.challenger, rel=1e-9))


def test_a_champion_with_no_folds_is_compared_only_on_rows_that_it_never_learned(workspace, monkeypatch):
    kept, bouts = kept_version(workspace, 1), []
    shutil.rmtree(kept.folds)
    (log,) = (ledger := read_ledger(kept.ledger)).logs
    *others, last = sorted(log.spans, key=lambda span: span[1] - span[0])
    start, stop = last[1] - 400, last[1]
    cut = [(last[0], start - 400, "train"), (start - 400, start, "calibration"), (start, stop, "validation")]
    log = log.model_copy(update={"spans": tuple(sorted(others + cut))})
    write_ledger(ledger.model_copy(update={"logs": (log,)}), kept.ledger)
    monkeypatch.setattr(
        "softgate.pipelines.registry.comparison.compare", lambda own, _: bouts.extend(own) or []
    )

    contest_in(workspace)

    rows = [row for bout in bouts for each in bout.views[1].episodes for row in each.origin.rows.tolist()]
    assert sorted(rows) == list(range(start, stop))


@pytest.mark.parametrize("fate", ["edited", "unrecorded"])
def test_no_champion_is_scored_on_what_it_may_have_learned(workspace, fate):
    kept = kept_version(workspace, 1)
    if fate == "unrecorded":
        shutil.rmtree(kept.folder)
    else:
        digest = read_ledger(kept.ledger).logs[0].digest
        for path in (kept.ledger, kept.folds / "folds.json"):
            path.write_text(path.read_text().replace(digest, digest[::-1]))
    contest = contest_in(workspace)
    assert (contest.won, contest.figures) == (False, ())
    assert "Every unsealed log has trained version 1" in contest.finding


@pytest.mark.parametrize(
    ("standings", "champion_fails", "verdicts", "won"),
    [
        (("better", "worse"), False, ("certified", "certified"), False),
        (("level", "worse"), True, ("provisional", "certified"), True),
        (("level", "level"), False, ("provisional", "certified"), False),
        (("level", "better"), False, ("provisional", "certified"), True),
        (("level", "level"), False, ("certified", "certified"), True),
    ],
)
def test_the_order_of_the_contests_rules(standings, champion_fails, verdicts, won):
    figures = tuple(Figure("figure", 1, 1, standing, "", champion_fails) for standing in standings)
    assert decide(figures, verdicts[0], Release("robot", 1, "0" * 64, verdicts[1])).won == won


def test_a_rollback_is_signed_as_one_and_no_run_undoes_it(workspace, softgate):
    assert "no earlier champion" in softgate("rollback", status=2).err
    assert "is the champion now" in softgate("rollback", 1, status=2).err
    assert softgate("promote").out.startswith("Promoted: robot version 2")
    promoted = announcement(workspace)
    assert "which are 1" in softgate("rollback", 3, status=2).err

    softgate("rollback", "--reason", "it <b>hums</b>")

    announcement(workspace).check_follows(promoted)
    assert champion(workspace) == 1
    assert "it &lt;b>hums" in shown(workspace, 1).description
    promotion = release(with_settings(workspace, promotion={"mode": "automatic"}))
    assert (promotion.outcome, champion(workspace)) == ("challenger", 1)
    moves = [(move.kind, move.origin, move.version) for move in History.load(workspace).moves]
    assert moves == [("promoted", "run", 1), ("promoted", "terminal", 2), ("rolled_back", "terminal", 1)]


def test_a_mistake_in_the_settings_holds_up_no_move(workspace, softgate):
    sound = workspace.params.read_text()
    workspace.params.write_text(sound.replace("format: 1", "format: 99"))
    assert "Upgrade Softgate" in softgate("promote", status=2).err
    workspace.params.write_text(sound + "\nserv: 2am\n")
    for command, version in (("promote", 2), ("rollback", 1)):
        said = softgate(command)
        assert "Warning: " in said.err
        assert "MLflow does not show this yet" in said.out
        assert announcement(workspace).folder == read_champion(workspace).folder_name
        assert read_champion(workspace).version == version


def test_a_rollback_that_was_cut_short_is_finished_and_not_repeated(workspace, softgate, monkeypatch):
    softgate("promote")
    retune(workspace, 1.01)
    softgate("promote", release(workspace).version)

    def fill(*_, **__):
        raise OSError(errno.ENOSPC, "full")

    with monkeypatch.context() as full:
        full.setattr(publish, "announce", fill)
        softgate("rollback", status=1)
    assert announcement(workspace).version == 4
    softgate("rollback")
    assert champion(workspace) == 2


@pytest.mark.parametrize("by_a_run", [False, True])
def test_a_move_from_a_shell_with_another_mlflow_is_not_undone(workspace, softgate, monkeypatch, by_a_run):
    softgate("promote")
    with monkeypatch.context() as shell:
        other = shutil.copyfile(local_database(workspace), workspace.root / "other.db")
        shell.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{other}")
        assert "a different MLflow" in softgate("rollback").out
        if by_a_run:
            apply_alias_request(Registry.open(workspace), workspace)
    assert aliases(workspace)["champion"] == 2

    assert (apply_alias_request(Registry.open(workspace), workspace), champion(workspace)) == (None, 1)
    assert (click(workspace, 2).kind, champion(workspace)) == ("promoted", 2)


def test_a_bundle_that_a_later_look_refuses_loses_its_earlier_version(workspace, softgate):
    def refuse_sealed():
        passed = Certificate.load(workspace.final_certificate)
        failed = replace(passed, checks=(replace(passed.checks[0], outcome="failed"), *passed.checks[1:]))
        candidate = Candidate(Bundle.load(workspace.bundle), failed)
        return promote_candidate(Registry.open(workspace), workspace, candidate, 3)

    assert refuse_sealed().outcome == "refused"
    assert aliases(workspace) == {"champion": 1}
    assert "no challenger" in softgate("promote", status=2).err
    assert "has since refused" in click(workspace, 2).reason
    assert champion(workspace) == 1

    release(workspace)  # as under other limits, which pass it
    softgate("promote")
    assert "Robots run this same bundle, as version 2" in refuse_sealed().headline
    retune(workspace, 1.01)
    softgate("promote", release(workspace).version)
    softgate("rollback")
    assert champion(workspace) == 1


def test_a_provisional_champion_after_a_certified_one_says_who_is_left_behind(workspace, softgate):
    history = History.load(workspace)
    certified = replace(history.moves[0], champion=replace(history.moves[0].champion, verdict="certified"))
    replace(history, moves=(certified,)).save(workspace)
    assert "have not opted in keep version 1" in softgate("promote").out


@pytest.mark.parametrize(
    ("first", "advice"),
    [("certified", "`softgate rollback 1` moves every robot"), ("provisional", "stop them")],
)
def test_a_rollback_past_the_last_certified_version_says_who_stays_on_it(first, advice):
    verdicts = first, "provisional", "certified", "provisional"
    line = [Release("robot", n, str(n) * 64, verdict) for n, verdict in enumerate(verdicts, 1)]
    history = History(tuple(Move("promoted", "run", each.version, each, None, "") for each in line))
    said = _left_behind(history, line[1], line[3], "rolled_back")
    assert "keep version 3. That one is rolled back too" in said
    assert advice in said


def test_the_alias_moves_the_champion_both_ways(workspace):
    assert (click(workspace, 2).kind, champion(workspace)) == ("promoted", 2)
    promoted = announcement(workspace)
    assert (click(workspace, 1).origin, champion(workspace)) == ("mlflow", 1)
    announcement(workspace).check_follows(promoted)

    registry = Registry.open(workspace)
    registry.client.delete_registered_model_alias("robot", "champion")
    assert (apply_alias_request(registry, workspace), champion(workspace)) == (None, 1)


def test_a_refused_version_is_declined_whatever_its_tags_say(workspace, softgate):
    before = announcement(workspace)
    Registry.open(workspace).client.set_model_version_tag("robot", "3", "verdict", "certified")

    assert click(workspace, 3).kind == "declined"
    assert "certificate refuses it" in softgate("promote", 3, status=2).err
    assert "has not registered a version 9" in softgate("promote", 9, status=2).err

    assert (champion(workspace), announcement(workspace)) == (1, before)
    assert not list(workspace.releases.glob("v3*"))
    assert "Its certificate refuses it" in shown(workspace, 3).description
    assert [move.kind for move in History.load(workspace).moves] == ["promoted", "declined", "declined"]


def test_a_damaged_or_unknown_version_is_declined(workspace):
    (kept_version(workspace, 2).files / "weights.npz").write_bytes(b"damaged")
    assert "is damaged" in click(workspace, 2).reason

    Registry.open(workspace).client.create_model_version("robot", workspace.bundle.as_uri())
    assert "did not register it" in click(workspace, 4).reason
    assert champion(workspace) == 1


def test_a_disk_that_fills_at_any_write_of_a_promotion_loses_nothing(rivals, softgate, tmp_path, monkeypatch):
    flush, ends = os.fsync, []
    for room in range(100):
        monkeypatch.chdir(root := shutil.copytree(rivals.root, tmp_path / str(room), symlinks=True))
        workspace, writes = Workspace(root), iter(range(room))

        def flush_while_there_is_room(descriptor, writes=writes):
            if next(writes, None) is None:
                raise OSError(errno.ENOSPC, "full")
            flush(descriptor)

        with monkeypatch.context() as full:
            full.setattr(os, "fsync", flush_while_there_is_room)
            try:
                promote(2, None)
            except OSError as error:
                assert error.errno == errno.ENOSPC  # noqa: PT017  (the last rounds succeed)
        assert announcement(workspace).version in (1, 2)
        assert Bundle.load(champion_folder(workspace)).digest == read_champion(workspace).digest
        apply_alias_request(Registry.open(workspace), workspace)
        ends.append(champion(workspace))
        if next(writes, None) is not None:
            break
    assert (ends[0], ends[-3:], ends) == (1, [2, 2, 2], sorted(ends))


def test_a_disk_that_fills_while_a_release_is_copied_is_one_message(rivals, softgate, tmp_path, monkeypatch):
    monkeypatch.chdir(root := shutil.copytree(rivals.root, tmp_path / "robot", symlinks=True))

    def fail():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "copyfile", lambda *_, **__: fail())
    assert softgate("promote", 2, status=1).err.startswith("The disk is full.")
    assert announcement(Workspace(root)).version == 1


def test_a_champion_from_before_signing_is_signed_and_can_be_returned_to(workspace, softgate):
    for path in (moves_path(workspace), workspace.releases / LATEST, champion_folder(workspace) / SIGNATURE):
        path.unlink()
    shutil.rmtree(kept_version(workspace, 1).folder)

    softgate("promote", 2)
    softgate("rollback")

    assert (read_champion(workspace).version, announcement(workspace).version) == (1, 1)


def test_a_damaged_record_of_moves_is_named_and_kept(workspace, softgate):
    moves_path(workspace).write_text(damaged := json.dumps({"format": 1, "moves": [{}], "mirrored": 0}))
    assert "moves.json is damaged" in softgate("promote", status=2).err
    assert (moves_path(workspace).read_text(), read_champion(workspace).version) == (damaged, 1)

"""Trainings that are stopped and go on, and trainings under a batch system."""

import io
import multiprocessing
import pickle
import signal
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.samples import load_copies, make_copies, save_copies
from softgate.components.augmentation.settings import WearSettings
from softgate.components.dynamics.settings import (
    ConditioningSettings,
    ModelSettings,
    StudentSettings,
    TeacherSettings,
)
from softgate.components.dynamics.training import trainer
from softgate.components.dynamics.training.student import distil
from softgate.components.dynamics.training.teacher import train_teacher
from softgate.components.dynamics.training.trainer import TrainingPlan
from softgate.components.dynamics.training.warm_start import Start
from softgate.components.dynamics.training.wear import condition
from tests.bellows import bellows_corpus
from tests.training import brief_calibration, quiet

pytestmark = pytest.mark.slow
SHAPE = ModelSettings(hidden=8, width=8, history_s=0.1, horizon_s=0.2)
BRIEF = {"steps": 4, "batch_ticks": 256, "accelerator": "cpu"}


class StoppedError(Exception):
    pass


@pytest.fixture(scope="module")
def briefly():
    with brief_calibration():
        yield


@pytest.fixture(scope="module")
def trainings(briefly, tmp_path_factory):
    """Each takes a folder for its checkpoints, and returns all that it has learned."""
    corpus, settings = bellows_corpus([0], 600), TeacherSettings(flow_steps=2, **BRIEF)
    trained = train_teacher(corpus, SHAPE, settings, 0, quiet)
    student, _ = distil(trained.teacher, corpus, StudentSettings(**BRIEF), 0, quiet)
    augmenter, copies = (
        make_augmenter(corpus, WearSettings()),
        tmp_path_factory.mktemp("worn"),
    )
    save_copies(
        copies / "c", augmenter, make_copies(augmenter, corpus, len(student.linear.error) - 1, 4, seed=0)
    )

    def teacher(folder, start=None):
        teacher, *rest = train_teacher(corpus, SHAPE, settings, 0, quiet, start=start, checkpoints=folder)
        return [each.numpy() for each in teacher.state_dict().values()], rest

    def distilled(folder, **devices):
        return distil(trained.teacher, corpus, StudentSettings(**BRIEF, **devices), 0, quiet, folder)

    def conditioned(folder):
        own, worn = ConditioningSettings(steps=4, accelerator="cpu"), load_copies(copies / "c")
        return condition(student, trained.fold_models[:1], worn, [], own, 0, quiet, checkpoints=folder)

    return {
        "teacher": teacher,
        "tuned": partial(teacher, start=Start(student, TrainingPlan(3, 0.01, 0.0, "cpu"))),
        "student": distilled,
        "condition": conditioned,
        "two devices": partial(distilled, devices=2, strategy="ddp_fork"),
    }


def content(result):
    """Every bit of it, whichever parts are shared."""
    pickler = pickle.Pickler(buffer := io.BytesIO())
    pickler.fast = True
    pickler.dump(result)
    return buffer.getvalue()


@pytest.fixture
def saves(monkeypatch):
    """The steps that have been saved. The training is stopped whenever their number is in `stops`."""
    saves, save = SimpleNamespace(steps=[], stops=()), trainer.save_checkpoint

    def note(folder, rank, index, checkpoint):
        save(folder, rank, index, checkpoint)
        saves.steps.append(checkpoint.point[0])
        if len(saves.steps) in saves.stops:
            raise StoppedError

    monkeypatch.setattr(trainer, "save_checkpoint", note)
    return saves


@pytest.mark.parametrize(
    ("name", "stops"), [("teacher", (2, 7)), ("tuned", (1, 5)), ("student", (2,)), ("condition", (2, 10))]
)
def test_a_training_that_is_stopped_goes_on_to_the_same_bits(trainings, saves, tmp_path, name, stops):
    undisturbed, saves.stops = content(trainings[name](None)), stops
    for _ in stops:
        with pytest.raises(StoppedError):
            trainings[name](tmp_path)
    assert content(trainings[name](tmp_path)) == undisturbed
    assert len(saves.steps) == len(list(tmp_path.rglob("*.pt")))  # so no step was taken twice


@pytest.mark.parametrize(("name", "rank"), [("student", 0), ("two devices", 1)])
def test_a_training_goes_on_from_before_a_damaged_checkpoint(trainings, saves, tmp_path, name, rank):
    undisturbed = content(trainings[name](tmp_path))
    (third,) = tmp_path.rglob(f"point-02-rank-{rank}.pt")
    third.write_bytes(third.read_bytes()[:1000])
    assert content(trainings[name](tmp_path)) == undisturbed
    assert saves.steps == [1, 2, 3, 4, 3, 4]


def test_a_training_needs_no_room_for_its_checkpoints(trainings, tmp_path):
    (tmp_path / "file").touch()
    assert content(trainings["student"](tmp_path / "file")) == content(trainings["student"](None))


@pytest.mark.parametrize("name", ["student", "two devices"])
def test_a_batch_systems_variables_change_nothing(trainings, monkeypatch, tmp_path, name):
    at_home = content(trainings[name](None))
    for variable, value in {"NTASKS": 4, "JOB_NAME": "train", "JOB_ID": 1, "PROCID": 2, "LOCALID": 2}.items():
        monkeypatch.setenv(f"SLURM_{variable}", str(value))
    monkeypatch.chdir(tmp_path)
    torch.save({}, "hpc_ckpt_1.ckpt")
    assert content(trainings[name](None)) == at_home


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA cannot be forked; see test_cuda.py")
def test_sigterm_ends_a_training_as_it_ends_any_process(trainings, tmp_path):
    def terminated():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        trainer.save_checkpoint = lambda *_: signal.raise_signal(signal.SIGTERM)
        trainings["student"](tmp_path)

    process = multiprocessing.get_context("fork").Process(target=terminated)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGTERM  # Lightning's own handler exits with 0

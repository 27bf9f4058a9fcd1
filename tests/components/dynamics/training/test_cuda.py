"""Training on a real CUDA device. Without one, all of this is skipped."""

import multiprocessing
import signal
import warnings

import pytest
import torch

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.samples import load_copies, make_copies, save_copies
from softgate.components.augmentation.settings import WearSettings
from softgate.components.dynamics.networks.export import export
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
from tests.components.dynamics.training.test_checkpoints import content
from tests.training import brief_calibration, quiet

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]
SHAPE = ModelSettings(hidden=16, width=8, history_s=0.1, horizon_s=0.2)
STEPS = 24


def learn(accelerator, folder):
    """Every kind of training in turn, with checkpoints in `folder`."""
    corpus, own = bellows_corpus([0], 2000), {"steps": STEPS, "accelerator": accelerator}
    settings = TeacherSettings(flow_steps=2, batch_ticks=1024, **own)
    with brief_calibration():
        teacher, folds, taught = train_teacher(corpus, SHAPE, settings, 0, quiet, checkpoints=folder / "a")
        student, distilled = distil(teacher, corpus, StudentSettings(**own), 0, quiet, folder / "b")
        augmenter = make_augmenter(corpus, WearSettings())
        copies = make_copies(augmenter, corpus, len(student.linear.error) - 1, 4, seed=0)
        save_copies(folder / "copies", augmenter, copies)
        worn, heads = load_copies(folder / "copies"), []
        models = condition(
            student,
            folds[:1],
            worn,
            [],
            ConditioningSettings(**own),
            0,
            lambda point, _: heads.append(point),
            checkpoints=folder / "c",
        )
        start = Start(student, TrainingPlan(STEPS, 0.001, 0.0, accelerator))
        tuned = train_teacher(corpus, SHAPE, settings, 0, quiet, start=start, checkpoints=folder / "d")
    export(models[0], corpus)
    weights = [each.numpy() for own in (teacher, tuned.teacher) for each in own.state_dict().values()]
    return content((weights, models)), [
        curve[-1].loss for curve in (taught, distilled, heads, tuned.curve) if curve
    ]


@pytest.fixture(scope="module")
def on_cuda(tmp_path_factory):
    torch.cuda.reset_peak_memory_stats()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # such as that an operation does not repeat
        learned = learn("auto", tmp_path_factory.mktemp("cuda"))
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    return learned


def test_a_gpu_learns_what_the_cpu_does(on_cuda, tmp_path):
    assert on_cuda[1] == pytest.approx(learn("cpu", tmp_path)[1], abs=0.02)


def test_a_gpu_repeats_to_the_bit(on_cuda, tmp_path):
    assert learn("gpu", tmp_path)[0] == on_cuda[0]


class StoppedError(Exception):
    pass


@pytest.mark.parametrize("then", ["gpu", "cpu"])
def test_trainings_that_are_stopped_on_a_gpu_go_on(on_cuda, monkeypatch, tmp_path, then):
    save, stops = trainer.save_checkpoint, []

    def stop_half_way(folder, rank, index, checkpoint):
        save(folder, rank, index, checkpoint)
        if index == 5 and folder.name in {"teacher", "student", "effects", "flow"}:
            stops.append(folder)
            raise StoppedError

    monkeypatch.setattr(trainer, "save_checkpoint", stop_half_way)
    for attempt in range(5):
        with pytest.raises(StoppedError):
            learn(then if attempt % 2 else "gpu", tmp_path)
    bits, losses = learn(then, tmp_path)
    assert len(set(stops)) == 5
    assert losses[0] == pytest.approx(on_cuda[1][0], abs=0.02)
    assert then == "cpu" or bits == on_cuda[0]


def terminated(folder):
    save = trainer.save_checkpoint

    def save_and_terminate(*arguments):
        save(*arguments)
        signal.raise_signal(signal.SIGTERM)

    trainer.save_checkpoint = save_and_terminate
    learn("gpu", folder)


def test_another_process_goes_on_after_sigterm_to_the_same_bits(on_cuda, tmp_path):
    process = multiprocessing.get_context("spawn").Process(target=terminated, args=(tmp_path,))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGTERM
    assert len(list(tmp_path.rglob("*.pt"))) == 1
    assert learn("gpu", tmp_path)[0] == on_cuda[0]

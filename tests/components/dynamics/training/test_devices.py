"""Training in two processes on the CPU."""

import multiprocessing
import os
import signal

import numpy as np
import psutil
import pytest
import torch

from softgate.components.dynamics.folds import Fold
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.dynamics.settings import ModelSettings, StudentSettings, TeacherSettings
from softgate.components.dynamics.training.student import distil
from softgate.components.dynamics.training.teacher import _TeacherModule, train_teacher
from softgate.components.dynamics.training.trainer import TrainingModule, TrainingPlan, train_module
from softgate.edge.errors import InputError, SoftgateError
from tests.rigs import spring_corpus
from tests.training import fitted_linear, quiet

slow = pytest.mark.slow
TWO = {"devices": 2, "strategy": "ddp_fork"}


class Line(TrainingModule):
    """Each step has eight rows, whoever takes them. `mishap` befalls the second process at its fifth."""

    def __init__(self, devices, failure=None):
        torch.manual_seed(0)
        super().__init__(torch.nn.Linear(3, 2), TrainingPlan(24, 0.3, 0.0, "cpu", devices, "ddp_fork"))
        self.rows, self.failure = torch.randn(24, 8, 3), failure

    def loss(self, rows):
        return (self.model(rows) - rows[:, :2].flip(1)).square().mean()

    def training_step(self, rows):
        if self.failure and self.rank == 1 and self.global_step == 4:
            self.failure(self)
        loss = self.loss(rows)
        return {"loss": loss, "shown": loss.detach()}

    def held_out_loss(self):
        return self.loss(self.rows[0])

    def batches(self):
        return iter(self.rows.chunk(self.plan.devices, dim=1)[self.rank])


def die(module):
    os.kill(os.getpid(), signal.SIGKILL)


def fail(module):
    raise MemoryError("no room")


def drift(module):
    module.model.bias.data += 1


@slow
def test_two_halves_of_each_batch_teach_what_the_whole_does(tmp_path):
    def note(point, steps):
        listening = [each.laddr.ip for each in psutil.Process().net_connections() if each.status == "LISTEN"]
        with (tmp_path / "progress").open("a") as file:
            print(os.getpid(), *set(listening) - before, file=file)

    before = {each.laddr.ip for each in psutil.Process().net_connections()} | {"127.0.0.1", "::1"}
    alone, shared = Line(1), Line(2)
    curves = train_module(alone, alone.batches, quiet).curve, train_module(shared, shared.batches, note).curve
    torch.testing.assert_close(shared.model.state_dict(), alone.model.state_dict(), atol=1e-4, rtol=0)
    np.testing.assert_allclose(*curves, atol=1e-4)
    assert curves[1][-1].held_out_loss < 0.8 * curves[1][0].held_out_loss
    # Only the caller reports, and it listens nowhere but on loopback.
    assert (tmp_path / "progress").read_text().splitlines() == [str(os.getpid())] * 12


@slow
@pytest.mark.parametrize(
    ("failure", "words"),
    [(die, r"process 2 stopped \(Killed"), (fail, "MemoryError: no room"), (drift, "different weights")],
)
def test_a_process_that_is_lost_or_disagrees_fails_the_training(failure, words):
    module = Line(2, failure)
    with pytest.raises(SoftgateError, match=words):
        train_module(module, module.batches, quiet)
    assert multiprocessing.active_children() == []


class Noting(_TeacherModule):
    def training_step(self, chunk):
        if self.global_step == 0:
            draws = self.generator.initial_seed()
            np.savez(self.folder / str(self.rank), inputs=chunk.ticks.inputs, draws=draws)
        return super().training_step(chunk)


@slow
def test_each_process_streams_its_own_half_of_the_ticks(tmp_path):
    corpus = spring_corpus([0], 3000)
    linear, whole = fitted_linear(corpus), Fold(corpus.episodes, ())
    teacher = Teacher(linear, 8, 8, 4)
    module = Noting(teacher, teacher.backbone, linear, whole, TrainingPlan(2, 0.01, 0.0, "cpu", **TWO), 0)
    module.folder = tmp_path
    module.run(16 * 48, quiet)
    first, second = (np.load(tmp_path / f"{rank}.npz") for rank in (0, 1))
    assert first["inputs"].shape[:2] == second["inputs"].shape[:2] == (48, 8)
    assert not np.array_equal(first["inputs"], second["inputs"])
    assert first["draws"] != second["draws"]


@slow
@pytest.mark.extended
def test_the_models_train_alike_in_spawned_and_forked_processes():
    corpus, shape = spring_corpus([0], 3000), ModelSettings(hidden=8, width=8, history_s=0.1)
    (teacher, _, curve), (again, *_) = (
        train_teacher(
            corpus,
            shape,
            TeacherSettings(steps=24, accelerator="cpu", devices=2, strategy=strategy),
            0,
            quiet,
        )
        for strategy in ("ddp", "ddp_fork")
    )
    torch.testing.assert_close(teacher.state_dict(), again.state_dict(), rtol=0, atol=0)
    assert curve[-1].held_out_loss < curve[0].held_out_loss
    _, distilled = distil(teacher, corpus, StudentSettings(steps=2, accelerator="cpu", **TWO), 0, quiet)
    assert distilled[-1].loss == pytest.approx(curve[-1].loss, abs=0.1)


@pytest.mark.parametrize(("cuda", "start"), [(False, "fork"), (True, "spawn")])
def test_processes_are_forked_only_where_there_is_no_cuda(monkeypatch, cuda, start):
    def refuse(*arguments):
        raise LookupError(arguments[-1])

    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr("softgate.components.dynamics.training.trainer.on_every_rank", refuse)
    with pytest.raises(LookupError, match=start):
        train_module(module := Line(2), module.batches, quiet)


@pytest.mark.parametrize(("devices", "words"), [(3, "PyTorch finds 2"), (2, "CUDA cannot be forked")])
def test_what_the_gpus_cannot_do_is_said(monkeypatch, devices, words):
    module = Line(devices)
    module.plan = module.plan._replace(accelerator="auto")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(InputError, match=words):
        train_module(module, module.batches, quiet)

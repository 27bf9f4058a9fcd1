from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import signal

from softgate.components.benchmark.cases import gate_forecasts
from softgate.components.benchmark.replay import replay
from softgate.components.dynamics.folds import Fold
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.dynamics.settings import StudentSettings
from softgate.components.dynamics.training.student import distil
from softgate.components.dynamics.training.teacher import _TeacherModule
from softgate.components.dynamics.training.trainer import TrainingPlan, choose_accelerator
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.supervisor.limits.thresholds import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge import Gate, InputError
from softgate.edge.runtime.bundle import Bundle
from tests.rigs import cases_of, spring_corpus, spring_episode, step_through
from tests.training import fitted_linear, quiet, train

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def student(trained):
    """Distilled for as many steps as a workspace's is."""
    model, _ = distil(trained.teacher, trained.training, StudentSettings(batch_ticks=2048), 0, quiet)
    return replace(trained.bundle, model=model)


@slow
@pytest.mark.parametrize("ahead", [1, 50])
def test_the_student_keeps_the_teachers_mean_and_spread(trained, student, ahead):
    cases = cases_of(spring_corpus([20], 3000), ahead, 100, 40)
    wanted = np.ones((len(cases), 3), bool)
    draws = trained.teacher.sample_last_rows([case.window for case in cases], wanted, ahead, 300, seed=0)
    mean, std, *_ = (each[:, -1] for each in gate_forecasts(Gate(student), cases))
    assert np.median(std / draws.std(axis=0), axis=0) == pytest.approx(1, abs=0.25)
    assert np.median(np.abs(mean - draws.mean(axis=0)) / std) < 0.3


@slow
def test_the_students_covariance_follows_sensors_that_move_together():
    def rig(seeds):
        """A draught that no log shows pushes `with` and `against` opposite ways, and misses `apart`."""
        episodes = []
        for seed in seeds:
            draught, *own = np.random.default_rng(seed).normal(size=(4, 1500))
            pushes = np.c_[draught + 0.3 * own[0], -draught + 0.3 * own[1], own[2]]
            episodes.append(Episode(str(seed), signal.lfilter([1], [1, -0.8], pushes, axis=0), pushes[:, :0]))
        return Corpus(("with", "against", "apart"), (), 10.0, ((),) * 3, tuple(episodes))

    logs = rig([0, 1])
    torch.manual_seed(0)
    teacher, plan = Teacher(fitted_linear(logs, 10), 8, 8, 4), TrainingPlan(120, 0.05, 0.0, "cpu")
    _TeacherModule(teacher, teacher.backbone, teacher.linear, Fold(logs.episodes, ()), plan, 0).run(
        512, quiet
    )
    model, _ = distil(teacher, logs, StudentSettings(steps=10, batch_ticks=512), 0, quiet)
    gate = Gate(Bundle(model, fit_thresholds(model, rig([10]), ThresholdSettings())))
    seen, truth = replay(gate, rig([20]).episodes), np.array([[1, -0.92, 0], [-0.92, 1, 0], [0, 0, 1]])
    _, std, covariance = gate.forecast(np.zeros((10, 0)), covariance=True)
    for ahead in (0, 9):
        assert covariance[ahead] / np.outer(std[ahead], std[ahead]) == pytest.approx(truth, abs=0.15)
    assert np.corrcoef(seen.residual[20:].T) == pytest.approx(truth, abs=0.1)
    assert np.corrcoef(seen.white[20:].T) == pytest.approx(np.eye(3), abs=0.2)


@slow
def test_a_saved_teacher_draws_the_same(trained, tmp_path):
    trained.teacher.save(tmp_path / "teacher")
    windows = [spring_episode(20, 101)]
    first, second = (
        each.sample_last_rows(windows, np.ones((1, 3), bool), 10, 4, 0)
        for each in (trained.teacher, Teacher.load(tmp_path / "teacher"))
    )
    assert np.array_equal(first, second)


@slow
def test_the_seed_alone_decides_the_digest():
    logs = spring_corpus([0], 1500), spring_corpus([1], 1000)
    first, again, other = (train(*logs, steps=6, seed=seed)[1].digest for seed in (0, 0, 1))
    assert first == again != other


@slow
def test_a_robot_without_commands_and_with_a_constant_sensor_trains():
    def rig(seeds, ticks):
        corpus = spring_corpus(seeds, ticks)
        episodes = (
            Episode("", np.c_[e.sensors[:, :2], np.full(ticks, 7.0)], e.commands[:, :0])
            for e in corpus.episodes
        )
        return replace(corpus, commands=(), episodes=tuple(episodes))

    gate = Gate(train(rig(range(60), 50), rig([100], 3000), steps=30)[1])
    episode = rig([101], 3100).episodes[0]
    episode.sensors[3000:, 2] += np.linspace(0.1, 1, 100)
    decisions = step_through(gate, episode)
    assert np.mean([each.mode == "trust" for each in decisions[:3000]]) > 0.9
    assert decisions[-1].mode != "trust"
    assert np.isfinite(gate.forecast(np.zeros((20, 0)))).all()


def test_a_gpu_is_used_when_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [choose_accelerator(each) for each in ("auto", "gpu", "cpu")] == ["cuda", "cuda", "cpu"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_accelerator("auto") == "cpu"
    with pytest.raises(InputError, match="no CUDA device"):
        choose_accelerator("gpu")

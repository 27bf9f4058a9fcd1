"""Make worn copies of the training logs."""

from softgate.components.augmentation.copies import make_copies, save_copies
from softgate.components.dynamics.holdout import choose_horizon
from softgate.components.logs.store import load_corpus
from softgate.pipelines.augmenting import augmenter_of
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, corpus = workspace.settings, load_corpus(workspace.part("train"))
    augmenter = augmenter_of(workspace)
    for part in augmenter.parts:
        pressure = "no pressure" if part.pressure is None else f"pressure {corpus.sensors[part.pressure]}"
        print(f"part {part.name}: command {corpus.commands[part.command]}, {pressure}", flush=True)
    if not augmenter.faults:
        print("not applicable: no command moves, so there is no part to wear", flush=True)
    horizon = choose_horizon(corpus, settings.model.horizon_s)
    copies = make_copies(augmenter, corpus, horizon, settings.augment.copies, settings.seed)
    save_copies(workspace.augmented, augmenter, copies)

"""Make worn copies of the training logs."""

from softgate.components.augmentation.parts import describe_parts
from softgate.components.augmentation.samples import make_copies, save_copies
from softgate.components.dynamics.channels import choose_horizon
from softgate.components.logs.store import load_corpus
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    settings, corpus = workspace.settings, load_corpus(workspace.subset("train"))
    augmenter = augmenter_of(workspace)
    print(*describe_parts(corpus, settings.wear), sep="\n", flush=True)
    if not augmenter.faults:
        print("not applicable: the robot has no part that can wear", flush=True)
    elif shown := sum(augmenter.truth_of(fault) == "twin" for fault in augmenter.faults):
        print(
            f"The twin shows {shown} of the {len(augmenter.faults)} faults. The rest come from the logs.",
            flush=True,
        )
    horizon = choose_horizon(corpus, settings.model.horizon_s)
    copies = make_copies(augmenter, corpus, horizon, settings.augment.copies, settings.seed)
    save_copies(workspace.augmented, augmenter, copies)

"""The stages of `dvc.yaml`: each reads its inputs, calls a component and writes its outputs."""

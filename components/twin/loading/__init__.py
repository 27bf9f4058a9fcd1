"""From `params.yaml` to a twin that speaks in the channels of the logs."""

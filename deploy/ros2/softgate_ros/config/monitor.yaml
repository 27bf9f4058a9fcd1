# Copy this file, and give the copy to the launch file as params_file. The values are the defaults.
/**:
  ros__parameters:
    store: ~/.local/state/softgate  # this robot's releases, its alarm and its tare
    key: /etc/softgate/key.pub  # a copy of the workspace's releases/key.pub
    # source: https://example.org/releases  # the workspace's releases/; the default is $SOFTGATE_SOURCE
    allow_provisional: false
    # channels: ["x=/tip/pose/position/x", "u1=/valves/data[0]"]  # for a gate that was not trained on bags
    wait_ms: 20.0  # raise it if the diagnostics count late messages

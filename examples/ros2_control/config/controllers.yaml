# A robot with two sensors and one command. Two forwarding controllers stand for your own.
controller_manager:
  ros__parameters:
    update_rate: 100  # the gate's rate
    gate:
      type: softgate_controller/GatedController
    model_based:
      type: forward_command_controller/ForwardCommandController
    conservative:
      type: forward_command_controller/ForwardCommandController

gate:
  ros__parameters:
    bundle: /etc/softgate/gate.bin  # from `softgate export c`
    state_file: /var/lib/softgate/state  # keeps the alarm over a restart; its folder must exist
    # Each list is in the order of the gate's channels.
    sensors: [bellows/pressure, tip/position]  # state interfaces
    commands: [valve/effort]  # command interfaces
    # context: [room/temperature]  # state interfaces

model_based:
  ros__parameters:
    joints: [gate/valve/effort]
    interface_name: model_based

conservative:
  ros__parameters:
    joints: [gate/valve/effort]
    interface_name: conservative

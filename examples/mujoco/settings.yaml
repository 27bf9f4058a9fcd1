# What the arm needs in params.yaml, in place of these keys as `softgate init` wrote them.
wear:
  parts:
    tendon1: {command: u1, drive: motor}
    tendon2: {command: u2, drive: motor}
    tendon3: {command: u3, drive: motor}

twin:
  mjcf:
    file: arm.xml
    settle_s: 0.0  # it hangs at rest as it is drawn
    actuators: {u1: winch1, u2: winch2, u3: winch3}
    sensors:
      x: {name: tip, index: 0, scale: 1000}
      y: {name: tip, index: 1, scale: 1000}
      z: {name: tip, index: 2, scale: 1000}
      # The encoders count the cable that is wound in, in mm.
      wound1: {name: length1, scale: -1000, offset: 180}
      wound2: {name: length2, scale: -1000, offset: 180}
      wound3: {name: length3, scale: -1000, offset: 180}
    parameters:
      tendon1.pull: {element: actuator, name: winch1, field: gear, relative: true, low: 0.6, high: 1.25, part: tendon1}
      tendon2.pull: {element: actuator, name: winch2, field: gear, relative: true, low: 0.6, high: 1.25, part: tendon2}
      tendon3.pull: {element: actuator, name: winch3, field: gear, relative: true, low: 0.6, high: 1.25, part: tendon3}
      tendon1.friction: {element: tendon, name: cable1, field: frictionloss, low: 0, high: 1.5, unit: N, part: tendon1}
      tendon2.friction: {element: tendon, name: cable2, field: frictionloss, low: 0, high: 1.5, unit: N, part: tendon2}
      tendon3.friction: {element: tendon, name: cable3, field: frictionloss, low: 0, high: 1.5, unit: N, part: tendon3}
      winch_lag: {element: actuator, name: "winch*", field: timeconst, low: 0.02, high: 0.15, log: true, unit: s}
      damping: {element: joint, name: "*", field: damping, relative: true, low: 0.7, high: 1.4, nuisance: true}
    wear:
      # The same pose takes 1 + w times the tension.
      - {kind: stiffness, part: tendon1, element: actuator, name: winch1, field: gear, change: divide}
      - {kind: stiffness, part: tendon2, element: actuator, name: winch2, field: gear, change: divide}
      - {kind: stiffness, part: tendon3, element: actuator, name: winch3, field: gear, change: divide}
      # The share w of the usual tension, which is 4 N, is lost.
      - {kind: friction, part: tendon1, element: tendon, name: cable1, field: frictionloss, change: add, per: 4}
      - {kind: friction, part: tendon2, element: tendon, name: cable2, field: frictionloss, change: add, per: 4}
      - {kind: friction, part: tendon3, element: tendon, name: cable3, field: frictionloss, change: add, per: 4}

closed_loop:
  tracked: [x, y]

<!-- A hanging arm of three elastic joints. Three cables run down it, 120 degrees apart, and a winch pulls each. -->
<mujoco model="arm">
  <option timestep="0.01" integrator="implicitfast">
    <flag contact="disable"/>
  </option>

  <default>
    <joint type="hinge" stiffness="0.4" damping="0.025"/>
    <geom type="capsule" fromto="0 0 0 0 0 -0.06" size="0.008" mass="0.02"/>
    <site size="0.002"/>
    <default class="guide1"><site pos="0.015 0 -0.03"/></default>
    <default class="guide2"><site pos="-0.0075 0.013 -0.03"/></default>
    <default class="guide3"><site pos="-0.0075 -0.013 -0.03"/></default>
    <tendon width="0.0005" frictionloss="0.15"/>
    <!-- A control is a tension in N. Pulling shortens the cable, so the gear is negative. -->
    <general gear="-1" ctrlrange="0 12" dyntype="filterexact" dynprm="0.05"/>
  </default>

  <worldbody>
    <site name="base1" pos="0.015 0 0.03"/>
    <site name="base2" pos="-0.0075 0.013 0.03"/>
    <site name="base3" pos="-0.0075 -0.013 0.03"/>
    <body name="upper">
      <joint name="upper_x" axis="1 0 0"/>
      <joint name="upper_y" axis="0 1 0"/>
      <geom/>
      <site name="upper1" class="guide1"/>
      <site name="upper2" class="guide2"/>
      <site name="upper3" class="guide3"/>
      <body name="middle" pos="0 0 -0.06">
        <joint name="middle_x" axis="1 0 0"/>
        <joint name="middle_y" axis="0 1 0"/>
        <geom/>
        <site name="middle1" class="guide1"/>
        <site name="middle2" class="guide2"/>
        <site name="middle3" class="guide3"/>
        <body name="lower" pos="0 0 -0.06">
          <joint name="lower_x" axis="1 0 0"/>
          <joint name="lower_y" axis="0 1 0"/>
          <geom/>
          <site name="lower1" class="guide1"/>
          <site name="lower2" class="guide2"/>
          <site name="lower3" class="guide3"/>
          <site name="tip" pos="0 0 -0.06"/>
        </body>
      </body>
    </body>
  </worldbody>

  <tendon>
    <spatial name="cable1"><site site="base1"/><site site="upper1"/><site site="middle1"/><site site="lower1"/></spatial>
    <spatial name="cable2"><site site="base2"/><site site="upper2"/><site site="middle2"/><site site="lower2"/></spatial>
    <spatial name="cable3"><site site="base3"/><site site="upper3"/><site site="middle3"/><site site="lower3"/></spatial>
  </tendon>

  <actuator>
    <general name="winch1" tendon="cable1"/>
    <general name="winch2" tendon="cable2"/>
    <general name="winch3" tendon="cable3"/>
  </actuator>

  <sensor>
    <framepos name="tip" objtype="site" objname="tip"/>
    <tendonpos name="length1" tendon="cable1"/>
    <tendonpos name="length2" tendon="cable2"/>
    <tendonpos name="length3" tendon="cable3"/>
  </sensor>
</mujoco>

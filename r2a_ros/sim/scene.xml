<!-- The table and props. scene.py adds the arms and the pot's wall; layout.py says where things start. -->
<mujoco model="mobile_aloha">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <statistic extent="1.5" center="0.3 0 0.2"/>
  <visual>
    <global offwidth="640" offheight="480"/>
    <quality shadowsize="0" offsamples="0" numslices="12" numstacks="6" numquads="1"/>
    <headlight ambient="0.4 0.4 0.4" diffuse="0.25 0.25 0.25" specular="0 0 0"/>
  </visual>

  <default>
    <geom solref="0.01 1"/>
    <default class="item">
      <geom condim="6" friction="0.8 0.01 0.002" density="350"/>
    </default>
    <default class="cabinet">
      <geom type="box" rgba="0.42 0.26 0.14 1"/>
    </default>
    <default class="drawer">
      <geom type="box" rgba="0.93 0.92 0.88 1" mass="0.04"/>
    </default>
  </default>

  <asset>
    <texture name="checks" type="2d" builtin="checker" width="64" height="64" rgb1="1 1 1" rgb2="0.7 0.7 0.7"/>
    <material name="checks" texture="checks" texrepeat="6 6" texuniform="true"/>
  </asset>

  <worldbody>
    <light name="lamp" directional="true" dir="-0.3 0.2 -1" diffuse="0.45 0.45 0.45" specular="0 0 0" castshadow="false"/>
    <!-- Both cameras face the robot from across the table, where the arms hide least. -->
    <camera name="cam_high" pos="0.8 0 1" xyaxes="0 1 0 -0.89 0 0.455" fovy="41"/>
    <camera name="cam_low" pos="1.25 0 0.62" xyaxes="0 1 0 -0.48 0 0.877" fovy="44"/>
    <geom name="floor" type="plane" pos="0 0 -0.75" size="5 5 10" rgba="0.3 0.32 0.35 1"/>
    <geom name="table" type="box" pos="0.3 0 -0.05" size="0.6 0.8 0.05" rgba="0.62 0.58 0.52 1"/>

    <body name="pot">
      <geom name="pot_bottom" type="cylinder" pos="0 0 0.002" size="0.088 0.002" rgba="0.1 0.45 0.25 1"/>
    </body>

    <!-- The origin is the middle of the open drawer, which shuts by sliding away from the robot. -->
    <body name="cabinet" childclass="cabinet">
      <geom name="cabinet_top" pos="0.115 0 0.06" size="0.06 0.085 0.004"/>
      <geom name="cabinet_left" pos="0.115 0.081 0.028" size="0.06 0.004 0.028"/>
      <geom name="cabinet_right" pos="0.115 -0.081 0.028" size="0.06 0.004 0.028"/>
      <geom name="cabinet_back" pos="0.172 0 0.028" size="0.003 0.085 0.028"/>
      <body name="drawer" childclass="drawer">
        <joint name="drawer" type="slide" axis="1 0 0" range="0 0.11" damping="4" frictionloss="0.5"/>
        <geom name="drawer_bottom" pos="0 0 0.006" size="0.055 0.074 0.004"/>
        <geom name="drawer_front" pos="-0.059 0 0.028" size="0.004 0.074 0.026"/>
        <geom name="drawer_back" pos="0.055 0 0.026" size="0.003 0.074 0.022"/>
        <geom name="drawer_left" pos="0 0.071 0.026" size="0.055 0.003 0.022"/>
        <geom name="drawer_right" pos="0 -0.071 0.026" size="0.055 0.003 0.022"/>
      </body>
    </body>

    <body name="banana" pos="0 0 0.015" childclass="item">
      <freejoint name="banana"/>
      <geom name="banana_middle" type="capsule" fromto="-0.02 0 0 0.02 0 0" size="0.015" rgba="1 0.85 0.1 1"/>
      <geom name="banana_stem" type="capsule" fromto="0.02 0 0 0.046 0.013 0" size="0.0145" rgba="1 0.85 0.1 1"/>
      <geom name="banana_tip" type="capsule" fromto="-0.02 0 0 -0.046 0.013 0" size="0.0145" rgba="1 0.85 0.1 1"/>
    </body>
    <body name="cube" pos="0 0 0.016" childclass="item">
      <freejoint name="cube"/>
      <geom name="cube" type="box" size="0.016 0.016 0.016" rgba="0.9 0.1 0.1 1"/>
    </body>
    <body name="baton" pos="0 0 0.015" childclass="item">
      <freejoint name="baton"/>
      <geom name="baton" type="box" size="0.013 0.08 0.015" density="150" rgba="0.1 0.3 0.95 1"/>
    </body>

    <!-- These wait under the floor until the layout shift puts them on the table. -->
    <body name="distractor_0" pos="0 0 -2"><geom name="can" type="cylinder" pos="0 0 0.025" size="0.022 0.025" rgba="0.6 0.2 0.7 1"/></body>
    <body name="distractor_1" pos="0 0 -2"><geom name="orange" type="sphere" pos="0 0 0.025" size="0.025" rgba="1 0.55 0.1 1"/></body>
    <body name="distractor_2" pos="0 0 -2"><geom name="sponge" type="box" pos="0 0 0.01" size="0.025 0.018 0.01" rgba="0.2 0.8 0.8 1"/></body>
    <body name="distractor_3" pos="0 0 -2"><geom name="cup" type="cylinder" pos="0 0 0.02" size="0.025 0.02" rgba="0.95 0.6 0.7 1"/></body>
    <body name="distractor_4" pos="0 0 -2"><geom name="lime" type="sphere" pos="0 0 0.02" size="0.02" rgba="0.55 0.8 0.2 1"/></body>
  </worldbody>

  <contact>
    <exclude body1="cabinet" body2="drawer"/>
  </contact>
</mujoco>

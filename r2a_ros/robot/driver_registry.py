"""The names that a rig's `driver` key may take.

Each class is given as text, `module:class`, so that a rig can be read and checked where ROS is not installed.
`r2a_ros.nodes.drivers.load_driver` imports the one that a rig names.
"""

DRIVERS = {
    "sim": "r2a_ros.nodes.drivers.sim:SimDriver",
    "interbotix": "r2a_ros.nodes.drivers.interbotix:InterbotixDriver",
}

<?xml version="1.0"?>
<package format="3">
  <name>r2a_ros</name>
  <version>0.2.0</version>
  <description>Retrieve to Act: corrects a frozen VLA policy from its own demonstrations.</description>
  <maintainer email="maintainers@r2a.example">R2A maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- The other Python packages come from pip, as Ubuntu's are missing or too old. See docs/install.md. -->
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>r2a_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

cmake_minimum_required(VERSION 3.15)
project(r2a_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(sensor_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  action/RunTask.action
  msg/ActionChunk.msg
  msg/ControlEvent.msg
  msg/ControlStep.msg
  msg/Heartbeat.msg
  msg/History.msg
  msg/Observation.msg
  msg/PathRequest.msg
  msg/Retrieval.msg
  msg/Status.msg
  srv/RefuseTask.srv
  srv/ResetScene.srv
  DEPENDENCIES builtin_interfaces sensor_msgs
)

ament_package()

# colcon does not look below a package.xml, so it has to be told about r2a_msgs.
build:
  base-paths: [., r2a_msgs]

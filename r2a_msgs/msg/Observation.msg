# What the policy sees. The stamp is on the bridge's clock.
uint64 episode
builtin_interfaces/Time stamp
string instruction

# The episode's: correct, shadow or off. In shadow, the executed chunk comes from this as it is.
string mode

# The answer to a warm-up is checked and thrown away.
bool warm_up

string[] joint_names
float32[] state

# Each camera is in one of the two lists.
string[] image_names
sensor_msgs/Image[] images
string[] compressed_image_names
sensor_msgs/CompressedImage[] compressed_images

"""A lifecycle manager: `manager.py NODE STEP...`, where a step is a transition's label or name:=number."""

import sys

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from r2a_ros.nodes.clients.stack import connect

with connect() as client:
    for step in sys.argv[2:]:
        name, _, value = step.partition(":=")
        if value:
            request = SetParameters.Request(parameters=[Parameter(name, value=float(value)).to_parameter_msg()])
            (result,) = client.call(SetParameters, f"/{sys.argv[1]}/set_parameters", request, "absent").results
            print(result.successful, result.reason)
        else:
            request = ChangeState.Request()
            request.transition.label = name
            print(client.call(ChangeState, f"/{sys.argv[1]}/change_state", request, "absent").success)

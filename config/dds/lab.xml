<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS for network:=lab: the usual multicast discovery, on every interface. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>memory</transport_id>
        <type>SHM</type>
        <!-- The default segment is smaller than one 640x480 image. -->
        <segment_size>16777216</segment_size>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>network</transport_id>
        <type>UDPv4</type>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="r2a_lab" is_default_profile="true">
      <rtps>
        <useBuiltinTransports>false</useBuiltinTransports>
        <userTransports>
          <transport_id>memory</transport_id>
          <transport_id>network</transport_id>
        </userTransports>
      </rtps>
    </participant>
    <data_writer profile_name="r2a_writer" is_default_profile="true">
      <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
      <!-- A lost packet is sent again after a heartbeat. The default of 3 s would end the episode. -->
      <times><heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod></times>
    </data_writer>
  </profiles>
</dds>

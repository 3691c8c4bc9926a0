<network>
  <name>NAME</name>
  <uuid>ee43cb4e-ecd8-4dd3-8ee1-875eb50e2630</uuid>
  <bridge name='NAME' stp='on' delay='0'/>
  <mac address='52:54:00:bd:d0:d8'/>
  <ip family='ipv4' address='SUBNET.1' prefix='24'>
    <dhcp>
      <range start='SUBNET.2' end='SUBNET.254'/>
      <host mac='52:54:00:AA:BB:0C' name='full' ip='SUBNET.10'/>
    </dhcp>
  </ip>
</network>

<network>
  <name>NAME</name>
  <uuid>26167136-ad1d-442a-9f8f-6cb197359c89</uuid>
  <bridge name='NAME' stp='on' delay='0'/>
  <mac address='52:54:00:5f:d3:07'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.1' prefix='24'>
    <dhcp>
      <range start='SUBNET.2' end='SUBNET.254'/>
      <host mac='52:54:00:AA:BB:0C' name='full' ip='SUBNET.10'/>
    </dhcp>
  </ip>
</network>

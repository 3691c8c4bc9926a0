<network>
  <name>NAME</name>
  <uuid>c399eecf-db72-48ad-817d-89cbde05c461</uuid>
  <bridge name='NAME' stp='on' delay='0'/>
  <mac address='52:54:00:72:2a:7b'/>
  <ip family='ipv4' address='SUBNET.1' prefix='24'>
    <dhcp>
      <range start='SUBNET.2' end='SUBNET.254'/>
      <host mac='52:54:00:AA:BB:0C' name='full' ip='SUBNET.10'/>
    </dhcp>
  </ip>
</network>

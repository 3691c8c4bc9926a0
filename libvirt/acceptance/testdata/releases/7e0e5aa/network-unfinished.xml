<network>
  <name>t-release-unfinished</name>
  <uuid>cc8d5ce8-abfc-4be0-ad45-9f42eb0d2f46</uuid>
  <metadata>
    <tf:managed xmlns:tf="urn:terraform-provider-libvirt:1" unfinished="true"/>
  </metadata>
  <bridge name='t-release-2' stp='on' delay='0'/>
  <mac address='52:54:00:7b:42:6d'/>
  <ip family='ipv4' address='10.101.1.1' prefix='24'>
    <dhcp>
      <range start='10.101.1.2' end='10.101.1.254'/>
    </dhcp>
  </ip>
</network>

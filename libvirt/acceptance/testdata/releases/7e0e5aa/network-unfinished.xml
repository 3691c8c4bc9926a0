<network>
  <name>t-release-unfinished</name>
  <uuid>78091f91-47ad-465e-8ac1-2c316ecc05af</uuid>
  <metadata>
    <tf:managed xmlns:tf="urn:terraform-provider-libvirt:1" unfinished="true"/>
  </metadata>
  <bridge name='t-release-2' stp='on' delay='0'/>
  <mac address='52:54:00:e2:e9:22'/>
  <ip family='ipv4' address='10.101.1.1' prefix='24'>
    <dhcp>
      <range start='10.101.1.2' end='10.101.1.254'/>
    </dhcp>
  </ip>
</network>

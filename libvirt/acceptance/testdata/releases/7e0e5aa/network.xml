<network>
  <name>t-release</name>
  <uuid>385c4446-435c-48ef-9532-6d829865dfb3</uuid>
  <metadata>
    <tf:managed xmlns:tf="urn:terraform-provider-libvirt:1">
      <tf:declared>10.101.0.5</tf:declared>
    </tf:managed>
  </metadata>
  <bridge name='t-release' stp='on' delay='0'/>
  <mac address='52:54:00:fb:43:70'/>
  <domain name='release.test'/>
  <dns enable='yes'>
    <host ip='10.101.0.5'>
      <hostname>declared</hostname>
    </host>
  </dns>
  <ip family='ipv4' address='10.101.0.1' prefix='24'>
    <dhcp>
      <range start='10.101.0.2' end='10.101.0.254'/>
      <host mac='52:54:00:aa:cc:01' ip='10.101.0.5'/>
      <host mac='52:54:00:ca:43:87' name='running' ip='10.101.0.10'/>
      <host mac='52:54:00:3b:af:5d' name='t-release-unfinished' ip='10.101.0.11'/>
    </dhcp>
  </ip>
</network>

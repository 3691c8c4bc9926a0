<network>
  <name>NAME-bridged</name>
  <uuid>7d2506b2-feb0-4b2f-a871-0cc20eb80ea9</uuid>
  <forward mode='bridge'/>
  <bridge name='labbr0'/>
</network>
<network>
  <name>NAME-domain</name>
  <uuid>4157c333-9bcb-4b45-b31d-f39aafcb4f4d</uuid>
  <bridge name='virbr7' stp='on' delay='0'/>
  <mac address='52:54:00:e0:83:54'/>
  <domain name='lab.test'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.17' prefix='28'>
    <dhcp>
      <range start='SUBNET.18' end='SUBNET.30'/>
    </dhcp>
  </ip>
</network>
<network xmlns:dnsmasq='http://libvirt.org/schemas/network/dnsmasq/1.0'>
  <name>NAME-edited</name>
  <uuid>06a9600b-a417-4346-b1dd-068a4f580bc0</uuid>
  <bridge name='virbr4' stp='on' delay='0'/>
  <mac address='52:54:00:c4:8c:da'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.97' prefix='28'>
    <dhcp>
      <range start='SUBNET.98' end='SUBNET.110'/>
    </dhcp>
  </ip>
  <dnsmasq:options>
    <dnsmasq:option value='cache-size=100'/>
  </dnsmasq:options>
</network>
<network xmlns:dnsmasq='http://libvirt.org/schemas/network/dnsmasq/1.0'>
  <name>NAME-full</name>
  <uuid>ac01fb65-45bf-48c6-b83f-123afaf270bb</uuid>
  <forward mode='route'/>
  <bridge name='virbr2' stp='on' delay='0'/>
  <mtu size='1400'/>
  <mac address='52:54:00:4f:0c:fe'/>
  <domain name='full.test' localOnly='yes'/>
  <dns enable='yes'>
    <forwarder domain='corp.test' addr='SUBNET.40'/>
    <host ip='SUBNET.34'>
      <hostname>db</hostname>
      <hostname>cache</hostname>
    </host>
  </dns>
  <ip family='ipv4' address='SUBNET.33' prefix='28'>
  </ip>
  <route address='SUBNET.240' prefix='28' gateway='SUBNET.35'/>
  <dnsmasq:options>
    <dnsmasq:option value='cname=sql.full.test,db'/>
  </dnsmasq:options>
</network>
<network>
  <name>NAME-no-dns</name>
  <uuid>f6b22f4a-5cb9-415f-bf57-159997b12ebc</uuid>
  <bridge name='virbr1' stp='on' delay='0'/>
  <mac address='52:54:00:9e:93:29'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.65' prefix='28'>
    <dhcp>
      <range start='SUBNET.66' end='SUBNET.78'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-plain</name>
  <uuid>7c660cba-05f2-44d4-a90a-e7fa595fd828</uuid>
  <forward mode='nat'/>
  <bridge name='virbr3' stp='on' delay='0'/>
  <mac address='52:54:00:6a:9d:52'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.1' prefix='28'>
    <dhcp>
      <range start='SUBNET.2' end='SUBNET.14'/>
    </dhcp>
  </ip>
  <ip family='ipv6' address='fd00:PREFIX::1' prefix='64'>
    <dhcp>
      <range start='fd00:PREFIX::2' end='fd00:PREFIX::fffe'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-spelling</name>
  <uuid>fc7c9f88-4c4a-4be1-a7b6-889eec46b4f1</uuid>
  <forward mode='open'/>
  <bridge name='virbr5' stp='on' delay='0'/>
  <mac address='52:54:00:7d:0d:94'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.113' prefix='28'>
    <dhcp>
      <range start='SUBNET.114' end='SUBNET.126'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-srv</name>
  <uuid>4be87708-29cb-4fca-89ad-10c29f51c0e0</uuid>
  <bridge name='virbr8' stp='on' delay='0'/>
  <mac address='52:54:00:4d:07:e7'/>
  <domain name='srv.test'/>
  <dns enable='yes'>
    <srv service='ldap' protocol='tcp' target='dc.srv.test' port='389'/>
  </dns>
  <ip family='ipv4' address='SUBNET.49' prefix='28'>
    <dhcp>
      <range start='SUBNET.50' end='SUBNET.62'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-styled</name>
  <uuid>ed95b323-be79-4564-ad23-92d5d4d7b931</uuid>
  <bridge name='virbr9' stp='on' delay='0'/>
  <mac address='52:54:00:73:c8:d5'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.129' prefix='28'>
    <dhcp>
      <range start='SUBNET.136' end='SUBNET.140'/>
      <host mac='52:54:00:00:00:01' ip='SUBNET.130'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-unsaid</name>
  <uuid>9663f4d8-e1ed-421a-893a-249ffb4759c9</uuid>
  <bridge name='virbr6' stp='on' delay='0'/>
  <mac address='52:54:00:44:59:0b'/>
  <domain name='unsaid.test' localOnly='yes'/>
  <dns enable='yes'/>
  <ip family='ipv4' address='SUBNET.81' prefix='28'>
    <dhcp>
      <range start='SUBNET.82' end='SUBNET.94'/>
    </dhcp>
  </ip>
</network>

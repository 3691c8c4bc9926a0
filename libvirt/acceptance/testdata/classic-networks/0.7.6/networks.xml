<network>
  <name>NAME-bridged</name>
  <uuid>202802e3-5dc3-4272-82f3-e746991b36b8</uuid>
  <forward mode='bridge'/>
  <bridge name='labbr0'/>
</network>
<network>
  <name>NAME-domain</name>
  <uuid>4c476b13-2841-4b91-8ff9-fdb18a649d1d</uuid>
  <bridge name='virbr4' stp='on' delay='0'/>
  <mac address='52:54:00:dd:08:43'/>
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
  <uuid>598faf7b-7480-4c88-bcff-4e666e1ec0df</uuid>
  <bridge name='virbr5' stp='on' delay='0'/>
  <mac address='52:54:00:8c:c4:57'/>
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
  <uuid>b8497d7b-0a5b-42d3-bc88-bfc3eac1f601</uuid>
  <forward mode='route'/>
  <bridge name='virbr8' stp='on' delay='0'/>
  <mtu size='1400'/>
  <mac address='52:54:00:8e:9c:a1'/>
  <domain name='full.test' localOnly='yes'/>
  <dns enable='yes'>
    <forwarder domain='corp.test' addr='SUBNET.40'/>
    <host ip='SUBNET.34'>
      <hostname>cache</hostname>
      <hostname>db</hostname>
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
  <uuid>c2aa1e33-a910-44aa-9323-82ed272926ba</uuid>
  <bridge name='virbr1' stp='on' delay='0'/>
  <mac address='52:54:00:aa:38:d9'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.65' prefix='28'>
    <dhcp>
      <range start='SUBNET.66' end='SUBNET.78'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-plain</name>
  <uuid>079f04f9-191d-40c9-900b-ff1960108c76</uuid>
  <forward mode='nat'/>
  <bridge name='virbr7' stp='on' delay='0'/>
  <mac address='52:54:00:7e:a2:da'/>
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
  <uuid>68247b3e-6be6-4762-bbb9-f96034a4578f</uuid>
  <forward mode='open'/>
  <bridge name='virbr6' stp='on' delay='0'/>
  <mac address='52:54:00:a5:87:25'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.113' prefix='28'>
    <dhcp>
      <range start='SUBNET.114' end='SUBNET.126'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-srv</name>
  <uuid>7efe15a6-7817-4bf8-aecb-2c61bf795341</uuid>
  <bridge name='virbr3' stp='on' delay='0'/>
  <mac address='52:54:00:91:86:13'/>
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
  <uuid>11104e0a-f043-4c38-bfe1-038b9153f940</uuid>
  <bridge name='virbr9' stp='on' delay='0'/>
  <mac address='52:54:00:aa:c3:c8'/>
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
  <uuid>ade116d3-a120-40af-aca8-1f24dd37ad34</uuid>
  <bridge name='virbr2' stp='on' delay='0'/>
  <mac address='52:54:00:b5:08:97'/>
  <domain name='unsaid.test' localOnly='yes'/>
  <dns enable='no'/>
  <ip family='ipv4' address='SUBNET.81' prefix='28'>
    <dhcp>
      <range start='SUBNET.82' end='SUBNET.94'/>
    </dhcp>
  </ip>
</network>

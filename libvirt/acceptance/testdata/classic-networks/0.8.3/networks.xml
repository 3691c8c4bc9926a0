<network>
  <name>NAME-bridged</name>
  <uuid>2f58e38c-e96d-49c9-8e61-f6de26869594</uuid>
  <forward mode='bridge'/>
  <bridge name='labbr0'/>
</network>
<network>
  <name>NAME-domain</name>
  <uuid>c0d3a649-db75-4d28-9b51-306e2606ce7f</uuid>
  <bridge name='virbr1' stp='on' delay='0'/>
  <mac address='52:54:00:fe:dc:4e'/>
  <domain name='lab.test'/>
  <ip family='ipv4' address='SUBNET.17' prefix='28'>
    <dhcp>
      <range start='SUBNET.18' end='SUBNET.30'/>
    </dhcp>
  </ip>
</network>
<network xmlns:dnsmasq='http://libvirt.org/schemas/network/dnsmasq/1.0'>
  <name>NAME-edited</name>
  <uuid>8b835919-7a42-4c01-9355-6877ed20f507</uuid>
  <bridge name='virbr2' stp='on' delay='0'/>
  <mac address='52:54:00:f6:b4:83'/>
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
  <uuid>bec2ac5f-9612-4d56-9934-5849acd993b0</uuid>
  <forward mode='route'/>
  <bridge name='virbr7' stp='on' delay='0'/>
  <mtu size='1400'/>
  <mac address='52:54:00:b8:26:2f'/>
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
  <uuid>b23ab32a-76c0-4618-bb67-eb97ea5a5d70</uuid>
  <bridge name='virbr4' stp='on' delay='0'/>
  <mac address='52:54:00:8a:7f:b1'/>
  <ip family='ipv4' address='SUBNET.65' prefix='28'>
    <dhcp>
      <range start='SUBNET.66' end='SUBNET.78'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-plain</name>
  <uuid>e1a60645-0755-4f2d-a4af-94f427909887</uuid>
  <forward mode='nat'/>
  <bridge name='virbr8' stp='on' delay='0'/>
  <mac address='52:54:00:b7:ea:ec'/>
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
  <uuid>c1e829b8-1f21-4dbd-88cf-aee00cc7e496</uuid>
  <forward mode='open'/>
  <bridge name='virbr6' stp='on' delay='0'/>
  <mac address='52:54:00:6c:cc:b4'/>
  <ip family='ipv4' address='SUBNET.113' prefix='28'>
    <dhcp>
      <range start='SUBNET.114' end='SUBNET.126'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-srv</name>
  <uuid>d8d930d0-14ee-485a-bd8c-9c32113fc1ab</uuid>
  <bridge name='virbr5' stp='on' delay='0'/>
  <mac address='52:54:00:7a:c9:99'/>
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
  <uuid>5fa01591-df37-451b-a46b-1c04da83ad2d</uuid>
  <bridge name='virbr9' stp='on' delay='0'/>
  <mac address='52:54:00:c2:e3:85'/>
  <ip family='ipv4' address='SUBNET.129' prefix='28'>
    <dhcp>
      <range start='SUBNET.136' end='SUBNET.140'/>
      <host mac='52:54:00:00:00:01' ip='SUBNET.130'/>
    </dhcp>
  </ip>
</network>
<network>
  <name>NAME-unsaid</name>
  <uuid>6ffd0fd4-8e1f-42a2-b021-bcf3030919a3</uuid>
  <bridge name='virbr3' stp='on' delay='0'/>
  <mac address='52:54:00:e3:2f:47'/>
  <domain name='unsaid.test' localOnly='yes'/>
  <dns enable='yes'/>
  <ip family='ipv4' address='SUBNET.81' prefix='28'>
    <dhcp>
      <range start='SUBNET.82' end='SUBNET.94'/>
    </dhcp>
  </ip>
</network>

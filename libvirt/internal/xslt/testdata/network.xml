<network>
  <name>lan</name>
  <forward mode="nat"></forward>
  <bridge stp="on"></bridge>
  <ip address="10.1.2.1" family="ipv4" prefix="24">
    <dhcp><range start="10.1.2.2" end="10.1.2.254"></range></dhcp>
  </ip>
  <options xmlns="http://libvirt.org/schemas/network/dnsmasq/1.0"><option value="a=b"></option></options>
</network>

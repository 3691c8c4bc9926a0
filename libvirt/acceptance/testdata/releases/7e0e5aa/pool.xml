<pool type='dir'>
  <name>t-release</name>
  <uuid>6599f0a0-4f2d-470c-bfe7-2944c49cfaf7</uuid>
  <capacity unit='bytes'>270553174016</capacity>
  <allocation unit='bytes'>18290544640</allocation>
  <available unit='bytes'>252262629376</available>
  <source>
  </source>
  <target>
    <path>/var/lib/libvirt/t-release</path>
    <permissions>
      <mode>0711</mode>
      <owner>0</owner>
      <group>0</group>
    </permissions>
  </target>
</pool>

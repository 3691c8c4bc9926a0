<pool type='dir'>
  <name>t-release</name>
  <uuid>4da2bdf8-8fef-427c-a213-026e2c50673e</uuid>
  <capacity unit='bytes'>270553174016</capacity>
  <allocation unit='bytes'>17820164096</allocation>
  <available unit='bytes'>252733009920</available>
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

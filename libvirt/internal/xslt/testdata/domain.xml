<domain type="kvm">
  <name>web &amp; "db" é</name>
  <metadata><p:mark xmlns:p="urn:example:mark" p:by="us"><p:note>a</p:note></p:mark></metadata>
  <memory unit="MiB">4096</memory>
  <vcpu>2</vcpu>
  <os>
    <type machine="q35">hvm</type>
  </os>
  <features><pae></pae><acpi></acpi><apic></apic></features>
  <cpu></cpu>
  <!-- a comment -->
  <?note an instruction?>
  <devices>
    <disk type="volume" device="disk">
      <driver name="qemu" type="qcow2"></driver>
      <source pool="default" volume="root"></source>
      <target dev="vda" bus="virtio"></target>
    </disk>
    <disk type="volume" device="disk">
      <driver name="qemu" type="raw"></driver>
      <source pool="default" volume="data"></source>
      <target dev="sda" bus="scsi"></target>
      <wwn>05abcd0123456789</wwn>
    </disk>
    <disk type="file" device="cdrom">
      <driver name="qemu" type="raw"></driver>
      <source file="/pool/seed.iso"></source>
      <target dev="hdd" bus="ide"></target>
      <serial>cloudinit</serial>
    </disk>
    <interface type="network">
      <mac address="52:54:00:00:00:01"></mac>
      <source network="default"></source>
      <model type="virtio"></model>
    </interface>
    <graphics type="spice" autoport="yes"></graphics>
  </devices>
</domain>

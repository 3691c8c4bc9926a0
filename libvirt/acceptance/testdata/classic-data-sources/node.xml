<node>
  <cpu><mhz>2000</mhz><model>x86_64</model><active>8</active><nodes>1</nodes><sockets>1</sockets><cores>4</cores><threads>2</threads></cpu>
  <memory>8000000</memory>
  <device><name>computer</name><capability type="system">
    <hardware><vendor>Acme</vendor><version>1</version><serial>S1</serial><uuid>1ab00000-0000-4000-8000-000000000001</uuid></hardware>
    <firmware><vendor>Bios</vendor><version>2</version><release_date>01/02/2020</release_date></firmware></capability></device>
  <device><name>gpu</name><path>/sys/gpu</path><parent>computer</parent><capability type="pci">
    <class>0x030000</class><domain>0</domain><bus>16</bus><slot>31</slot><function>1</function>
    <product id="0x1234">Card</product><vendor id="0x10de">Maker</vendor>
    <iommuGroup number="7"><address domain="0x0000" bus="0x10" slot="0x1f" function="0x1"/></iommuGroup></capability></device>
  <device><name>bridge</name><parent>computer</parent><capability type="pci">
    <domain>0</domain><bus>0</bus><slot>0</slot><function>0</function><product id="0x0001"/><vendor id="0x8086"/></capability></device>
  <device><name>render</name><parent>gpu</parent><devnode type="dev">/dev/dri/renderD128</devnode><devnode type="link">/dev/dri/by-path/a</devnode>
    <capability type="drm"><type>render</type></capability></device>
  <device><name>nic</name><parent>computer</parent><capability type="net"><interface>eth0</interface><address>52:54:00:00:00:01</address>
    <link speed="1000" state="up"/><capability type="80203"/></capability></device>
  <device><name>stick</name><parent>computer</parent><capability type="usb_device"><bus>2</bus><device>3</device>
    <product id="0x0002">Stick</product><vendor id="0x1d6b">Maker</vendor></capability></device>
  <device><name>port</name><parent>stick</parent><capability type="usb"><number>1</number><class>8</class><subclass>6</subclass><protocol>80</protocol>
    <description>Storage</description></capability></device>
  <device><name>hba</name><parent>computer</parent><capability type="scsi_host"><host>4</host><unique_id>5</unique_id></capability></device>
  <device><name>lun</name><parent>hba</parent><capability type="scsi"><host>4</host><bus>0</bus><target>1</target><lun>2</lun><type>disk</type></capability></device>
  <device><name>disk</name><parent>lun</parent><capability type="storage"><block>/dev/sda</block><bus>scsi</bus><drive_type>disk</drive_type>
    <model>M</model><vendor>V</vendor><serial>S2</serial><size>1024</size></capability></device>
</node>

<filter name='t-release' chain='root'>
  <uuid>5a855214-23f7-4eed-b7b1-bead0b4e89ac</uuid>
  <rule action='accept' direction='out' priority='100' statematch='false'>
    <udp srcportstart='68' dstportstart='67'/>
  </rule>
  <rule action='accept' direction='out' priority='100' statematch='false'>
    <udp-ipv6 srcportstart='546' dstportstart='547'/>
  </rule>
  <rule action='accept' direction='out' priority='100' statematch='false'>
    <icmpv6 type='131'/>
  </rule>
  <rule action='accept' direction='out' priority='100' statematch='false'>
    <icmpv6 type='132'/>
  </rule>
  <rule action='accept' direction='out' priority='100' statematch='false'>
    <icmpv6 type='143'/>
  </rule>
  <rule action='accept' direction='out' priority='100' statematch='false'>
    <icmpv6 type='133'/>
  </rule>
  <rule action='accept' direction='out' priority='100' statematch='false'>
    <icmpv6 type='135'/>
  </rule>
  <rule action='accept' direction='out' priority='100' statematch='false'>
    <icmpv6 type='136'/>
  </rule>
  <rule action='accept' direction='in' priority='100' statematch='false'>
    <icmpv6 type='130'/>
  </rule>
  <rule action='accept' direction='in' priority='100' statematch='false'>
    <icmpv6 type='134'/>
  </rule>
  <rule action='accept' direction='in' priority='100' statematch='false'>
    <icmpv6 type='135'/>
  </rule>
  <rule action='accept' direction='in' priority='100' statematch='false'>
    <icmpv6 type='136'/>
  </rule>
  <rule action='accept' direction='inout' priority='100'>
    <all state='RELATED'/>
  </rule>
  <rule action='accept' direction='inout' priority='100'>
    <all-ipv6 state='RELATED'/>
  </rule>
  <rule action='accept' direction='in' priority='500'>
    <tcp srcipaddr='10.101.0.0' srcipmask='24' dstportstart='22' dstportend='22'/>
  </rule>
  <rule action='accept' direction='in' priority='500'>
    <tcp-ipv6 srcipaddr='fd00::' srcipmask='64' dstportstart='22' dstportend='22'/>
  </rule>
  <rule action='accept' direction='out' priority='500'>
    <icmp/>
  </rule>
  <rule action='accept' direction='out' priority='500'>
    <icmpv6/>
  </rule>
  <rule action='drop' direction='inout' priority='1000'>
    <all/>
  </rule>
  <rule action='drop' direction='inout' priority='1000'>
    <all-ipv6/>
  </rule>
</filter>

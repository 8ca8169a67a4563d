<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="aql conform" tests="5" failures="1" errors="0" skipped="2" time="1.250">
  <testsuite name="aql conform" tests="5" failures="1" errors="0" skipped="2" time="1.250">
    <properties>
      <property name="agent" value="gfx906"/>
      <property name="product" value="Emulated GPU"/>
      <property name="emulated" value="true"/>
      <property name="isa" value="amdgcn-amd-amdhsa--gfx906"/>
      <property name="pci_address" value="0000:03:00.0"/>
      <property name="runtime" value="ROCr 1.14.0"/>
      <property name="library" value="/opt/rocm/lib/libhsa-runtime64.so.1"/>
      <property name="suite" value="0.1.0"/>
      <property name="seed" value="7"/>
      <property name="HSA_ENABLE_SDMA" value="0"/>
      <property name="stopped" value="the run was interrupted"/>
    </properties>
    <testcase name="QUEUE-01" classname="QUEUE" time="0.250"></testcase>
    <testcase name="QUEUE-02" classname="QUEUE" time="0.250"><system-out>a note; another</system-out></testcase>
    <testcase name="QUEUE-04" classname="QUEUE" time="0.250"><skipped message="known deviation: ROCr refuses a size below the minimum (expected: 4 slots; seen: a refusal)"/></testcase>
    <testcase name="BAR-01" classname="BAR" time="0.250"><failure message="expected: the signal falls to 0; seen: it is 1 after 10.0s">A barrier-AND completes only when every dependency is 0
expected: the signal falls to 0
seen: it is 1 after 10.0s
queue 1, packet 0: &lt;first&gt;
queue 1, packet 1: &quot;&amp;&quot;
repeat: aql conform --agent rocm --seed 7 --rule BAR-01</failure></testcase>
    <testcase name="BAR-02" classname="BAR" time="0.250"><skipped message="needs 2 queues at once"/></testcase>
  </testsuite>
</testsuites>

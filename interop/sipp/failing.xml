<?xml version="1.0"?>
<scenario name="A carrier that is down">
  <recv request="INVITE"/>
  <send><![CDATA[
    SIP/2.0 503 Service Unavailable
    [last_Via:]
    [last_From:]
    [last_To:];tag=[pid]-[call_number]
    [last_Call-ID:]
    [last_CSeq:]
    [last_Record-Route:]
    Contact: <sip:[local_ip]:[local_port]>
    Content-Length: 0
  ]]></send>
  <recv request="ACK"/>
</scenario>

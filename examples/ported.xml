<?xml version="1.0" encoding="UTF-8"?>
<Ports>
  <Port><Called_Number>2025550143</Called_Number><LRN>3035550100</LRN><SPID>0001</SPID></Port>
  <Port><Called_Number>2025550143</Called_Number><LRN>3035550100</LRN><SPID>0001</SPID></Port>
  <Port><Called_Number>4155550117</Called_Number><LRN>4155550199</LRN><SPID>0042</SPID></Port>
  <Port><Called_Number>6465550162</Called_Number><LRN>9175550110</LRN><SPID>0042</SPID></Port>
  <Port><Called_Number>3125550178</Called_Number><LRN></LRN><SPID>0007</SPID></Port>
</Ports>

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# For "promtool test rules".
rule_files: [../../tools/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a broken fabric is critical, and a node that restarts is nothing
    interval: 1m
    input_series:
      - series: udlink_fabric_port_problems{subnet="a:1",kind="credit_loop",name="leaf1",port="3"}
        values: 1x20
      - series: udlink_fabric_port_problems{subnet="a:1",kind="missing",name="leaf1",port="4"}
        values: 1x20
      - series: udlink_fabric_port_problems{subnet="a:1",kind="missing",name="leaf1",port="5"}
        values: 1x8 stale
    alert_rule_test:
      - {eval_time: 2m, alertname: UdlinkFabricBroken}
      - eval_time: 4m
        alertname: UdlinkFabricBroken
        exp_alerts:
          - exp_labels: {severity: critical, subnet: "a:1", kind: credit_loop, name: leaf1, port: 3}
            exp_annotations:
              summary: "a:1: credit_loop at leaf1 port 3"
              description: Jobs may fail or hang. "udlink sweep" gives the cause and the next step.
      - eval_time: 16m
        alertname: UdlinkLinkProblem
        exp_alerts:
          - exp_labels: {severity: warning, subnet: "a:1", kind: missing, name: leaf1, port: 4}
            exp_annotations:
              summary: "a:1: missing at leaf1 port 4"
              description: '"udlink sweep" gives the cause and the next step.'

  - name: errors in one sweep last half an hour
    interval: 1m
    input_series:
      - series: udlink_fabric_port_problems{subnet="a:1",kind="errors",name="cn1",port="1"}
        values: 1 stale
    alert_rule_test:
      - eval_time: 20m
        alertname: UdlinkPortErrors
        exp_alerts:
          - exp_labels: {severity: warning, subnet: "a:1", kind: errors, name: cn1, port: 1}
            exp_annotations:
              summary: "a:1: errors at cn1 port 1"
              description: Its counters passed their thresholds in the last 30 minutes.
      - {eval_time: 40m, alertname: UdlinkPortErrors}

  - name: a file that is old or gone is noticed
    interval: 1m
    input_series:
      - {series: 'udlink_fabric_sweep_timestamp_seconds{instance="well"}', values: 0+60x40}
      - {series: 'udlink_fabric_sweep_timestamp_seconds{instance="gone"}', values: 0 stale}
      - {series: 'udlink_ping_timestamp_seconds{instance="well"}', values: 0+60x40}
      - {series: 'udlink_ping_timestamp_seconds{instance="old"}', values: 0x40}
    alert_rule_test:
      - eval_time: 12m
        alertname: UdlinkSweepStopped
        exp_alerts:
          - exp_labels: {severity: critical, instance: gone}
            exp_annotations:
              summary: gone has not swept for 10 minutes
              description: The other alerts are blind. See "systemctl status udlink-sweep".
      - eval_time: 35m
        alertname: UdlinkPingStopped
        exp_alerts:
          - exp_labels: {severity: warning, instance: old}
            exp_annotations:
              summary: old has not pinged for 30 minutes
              description: Check the timer that runs "udlink ping".

  - name: a target that fails has one alert, by its cause
    interval: 1m
    input_series:
      - {series: 'udlink_ping_success{instance="i",target="well"}', values: 1x20}
      - {series: 'udlink_ping_success{instance="i",target="dead"}', values: 0x20}
      - {series: 'udlink_ping_success{instance="i",target="narrow"}', values: 0x20}
      - {series: 'udlink_ping_path_mtu_bytes{instance="i",target="narrow"}', values: 1024x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: UdlinkTargetFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: i, target: dead}
            exp_annotations:
              summary: dead loses pings from i
              description: '"udlink ping dead" gives the cause.'
      - eval_time: 16m
        alertname: UdlinkMtuMismatch
        exp_alerts:
          - exp_labels: {severity: warning, instance: i, target: narrow}
            exp_annotations:
              summary: Only 1024 bytes pass from i to narrow
              description: Give both ends and the switches between them the same MTU.

  - name: an adapter's losses count while they rise
    interval: 1m
    input_series:
      - {series: 'udlink_adapter_events_total{instance="i",device="a",counter="out_of_sequence"}', values: 0+5x30}
      - {series: 'udlink_adapter_events_total{instance="i",device="b",counter="out_of_sequence"}', values: 900x30}
      - {series: 'udlink_adapter_events_total{instance="i",device="b",counter="sent_pkts"}', values: 0+900x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: UdlinkAdapterLosesPackets
        exp_alerts:
          - exp_labels: {severity: warning, instance: i, device: a, counter: out_of_sequence}
            exp_annotations:
              summary: "i a: out_of_sequence keeps rising"
              description: Check flow control and ECN on the ports along the path.

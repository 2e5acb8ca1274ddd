# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Prometheus alert rules for the metrics of udlink sweep, ping and stat. Name this file under
# rule_files. The sweep judges the counters, so these rules hold whichever of them it exports.
groups:
  - name: udlink-fabric
    rules:
      - alert: UdlinkFabricBroken
        expr: >
          udlink_fabric_port_problems{kind=~"unswept|manager|duplicate_lid|lossy|unreachable|forwarding_loop|credit_loop"} > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.subnet }}: {{ $labels.kind }} at {{ $labels.name }} port {{ $labels.port }}'
          description: Jobs may fail or hang. "udlink sweep" gives the cause and the next step.

      # A node that restarts is back before this fires.
      - alert: UdlinkLinkProblem
        expr: >
          udlink_fabric_port_problems{kind!~"unswept|manager|duplicate_lid|lossy|unreachable|forwarding_loop|credit_loop|errors"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.subnet }}: {{ $labels.kind }} at {{ $labels.name }} port {{ $labels.port }}'
          description: '"udlink sweep" gives the cause and the next step.'

      # Errors are a problem only in the sweep that saw them rise.
      - alert: UdlinkPortErrors
        expr: max_over_time(udlink_fabric_port_problems{kind="errors"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.subnet }}: errors at {{ $labels.name }} port {{ $labels.port }}'
          description: Its counters passed their thresholds in the last 30 minutes.

      # The file may be old, or gone with its service.
      - alert: UdlinkSweepStopped
        expr: time() - last_over_time(udlink_fabric_sweep_timestamp_seconds[1d]) > 600
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} has not swept for 10 minutes'
          description: The other alerts are blind. See "systemctl status udlink-sweep".

  - name: udlink-ping
    rules:
      - alert: UdlinkTargetFailing
        expr: udlink_ping_success == 0 unless udlink_ping_path_mtu_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.target }} loses pings from {{ $labels.instance }}'
          description: '"udlink ping {{ $labels.target }}" gives the cause.'

      - alert: UdlinkMtuMismatch
        expr: udlink_ping_path_mtu_bytes
        labels: {severity: warning}
        annotations:
          summary: 'Only {{ $value }} bytes pass from {{ $labels.instance }} to {{ $labels.target }}'
          description: Give both ends and the switches between them the same MTU.

      - alert: UdlinkPingStopped
        expr: time() - last_over_time(udlink_ping_timestamp_seconds[1d]) > 1800
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has not pinged for 30 minutes'
          description: Check the timer that runs "udlink ping".

      - alert: UdlinkAdapterLosesPackets
        expr: >
          rate(udlink_adapter_events_total{counter=~"out_of_sequence|packet_seq_err|local_ack_timeout_err|out_of_seq_request|retry_exceeded_err"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} {{ $labels.device }}: {{ $labels.counter }} keeps rising'
          description: Check flow control and ECN on the ports along the path.

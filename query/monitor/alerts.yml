# Alerts on the metrics of `memprof serve`. List this file under rule_files in prometheus.yml.
groups:
  - name: memprof
    rules:
      # The floor is the least that a pool held in half an hour, so spikes and sawtooths leave it level.
      - record: memprof:pool_live_bytes:min30m
        expr: min_over_time(memprof_pool_live_bytes[30m])

      # The floor rose in each of the last three hours. A cache that fills, or one step up, does not do that.
      - alert: MemprofSteadyGrowth
        expr: |
          (memprof:pool_live_bytes:min30m - memprof:pool_live_bytes:min30m offset 1h > 1024 * 1024)
          and (memprof:pool_live_bytes:min30m offset 1h - memprof:pool_live_bytes:min30m offset 2h > 1024 * 1024)
          and (memprof:pool_live_bytes:min30m offset 2h - memprof:pool_live_bytes:min30m offset 3h > 1024 * 1024)
          and ignoring (pool) memprof_capture_running == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} of {{ $labels.program }} grows by {{ $value | humanize1024 }}B an hour"

      - alert: MemprofLosingMemory
        expr: delta(memprof_lost_bytes[1h]) > 1024 * 1024 and memprof_capture_running == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.program }} keeps losing memory"

      - alert: MemprofNotRecording
        expr: |
          memprof_capture_up == 0
          or (time() - memprof_capture_commit_time_seconds > 120 and memprof_capture_running == 1)
          or increase(memprof_capture_lost_events_total[15m]) > 0
        for: 5m
        labels:
          severity: info
        annotations:
          summary: "The figures of {{ $labels.capture }} are stale or incomplete"

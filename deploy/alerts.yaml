# docs/monitoring.md says what to do for each.
groups:
  - name: knowtree
    rules:
      - alert: KnowtreeDown
        expr: up{job="knowtree"} == 0 or absent(knowtree_backends_up)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A replica cannot be scraped, or no ingest or belief is running."}

      - alert: KnowtreeBackendsAway
        expr: max(knowtree_backends_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No replica reaches both Kafka and Redis.}

      - alert: KnowtreeLag
        expr: max by (reader) (knowtree_lag_records) > 50000
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.reader }} is over 50,000 records behind."}

      - alert: KnowtreeStuck
        expr: max by (reader) (knowtree_lag_records) > 0 and changes(max by (reader) (knowtree_lag_records)[10m:1m]) == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.reader }} has records waiting, and is not moving."}

      - alert: KnowtreeRejections
        expr: >-
          sum(increase(knowtree_events_total{status="rejected"}[15m])) > 10
          and sum(rate(knowtree_events_total{status="rejected"}[15m]))
          > 0.001 * sum(rate(knowtree_events_total[15m]))
        labels: {severity: warning}
        annotations: {summary: Over one event in a thousand is being rejected.}

      - alert: KnowtreeRebuilding
        expr: max(knowtree_partitions{state="catching up"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Some students cannot be queried until Redis is refilled.}

      - alert: KnowtreeCourseDamaged
        expr: max(knowtree_damaged_courses) > 0 or max(knowtree_partitions{state="waiting"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "A course's stored file cannot be read, and its answers are waiting."}

      - alert: KnowtreeCalibrationDrift
        expr: >-
          abs(sum by (course) (increase(knowtree_calibration_observed_total[1d]))
          - sum by (course) (increase(knowtree_calibration_predicted_total[1d])))
          / (sum by (course) (increase(knowtree_calibration_answers_total[1d])) > 500) > 0.08
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Answers in {{ $labels.course }} are over 8 points from predictions."}

      - alert: KnowtreeCalibrationHeld
        # A series begins with its first job's count, which increase() alone would miss.
        expr: >-
          increase(knowtree_held_total[1d]) > 0
          or (knowtree_held_total > 0 unless knowtree_held_total offset 1d)
        labels: {severity: warning}
        annotations: {summary: "A calibration of {{ $labels.course }} has held {{ $labels.what }}."}

rule_files: [../../deploy/alerts.yaml]
tests:
  - name: a busy, healthy deployment
    interval: 1m
    input_series:
      - {series: 'up{job="knowtree"}', values: 1x60}
      - {series: knowtree_backends_up, values: 1x60}
      - {series: 'knowtree_lag_records{reader="belief"}', values: 100+7x60}
      - {series: 'knowtree_lag_records{reader="ingest"}', values: 0x60}
      - {series: 'knowtree_events_total{status="accepted"}', values: 0+100000x60}
      - {series: 'knowtree_events_total{status="rejected"}', values: 0+5x60}
      - {series: 'knowtree_partitions{state="catching up"}', values: 0x55 1 1 0x5}
      - {series: knowtree_damaged_courses, values: 0x60}
      - {series: 'knowtree_calibration_answers_total{course="c"}', values: 0+100x60}
      - {series: 'knowtree_calibration_predicted_total{course="c"}', values: 0+60x60}
      - {series: 'knowtree_calibration_observed_total{course="c"}', values: 0+63x60}
      - {series: 'knowtree_held_total{course="c",what="items"}', values: 0x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 58m, exp_samples: []}

  - name: everything wrong at once
    interval: 1m
    input_series:
      - {series: 'up{job="knowtree"}', values: 0x60}
      - {series: knowtree_backends_up, values: 0x60}
      - {series: knowtree_damaged_courses, values: 1x60}
      - {series: 'knowtree_lag_records{reader="belief"}', values: 60000+7x60}
      - {series: 'knowtree_lag_records{reader="ingest"}', values: 3x60}
      - {series: 'knowtree_events_total{status="accepted"}', values: 0+1000x60}
      - {series: 'knowtree_events_total{status="rejected"}', values: 0+5x60}
      - {series: 'knowtree_partitions{state="catching up"}', values: 1x60}
      - {series: 'knowtree_calibration_answers_total{course="c"}', values: 0+100x60}
      - {series: 'knowtree_calibration_predicted_total{course="c"}', values: 0+60x60}
      - {series: 'knowtree_calibration_observed_total{course="c"}', values: 0+45x60}
      - {series: 'knowtree_held_total{course="c",what="items"}', values: _x30 1x30}
    promql_expr_test:
      - expr: count by (alertname, reader) (ALERTS{alertstate="firing"})
        eval_time: 58m
        exp_samples:
          - {labels: '{alertname="KnowtreeDown"}', value: 1}
          - {labels: '{alertname="KnowtreeCourseDamaged"}', value: 1}
          - {labels: '{alertname="KnowtreeBackendsAway"}', value: 1}
          - {labels: '{alertname="KnowtreeLag", reader="belief"}', value: 1}
          - {labels: '{alertname="KnowtreeStuck", reader="ingest"}', value: 1}
          - {labels: '{alertname="KnowtreeRejections"}', value: 1}
          - {labels: '{alertname="KnowtreeRebuilding"}', value: 1}
          - {labels: '{alertname="KnowtreeCalibrationDrift"}', value: 1}
          - {labels: '{alertname="KnowtreeCalibrationHeld"}', value: 1}

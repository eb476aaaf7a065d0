# Every web process reports the whole system, so these take the max over instances, never the sum.
groups:
  - name: sagas
    rules:
      - alert: SagaCompensationFailed
        expr: max by (job, saga) (saga_unfinished{status="compensation_failed"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} {{ $labels.saga }} sagas cannot be undone"
          description: "Run: manage.py saga_list --status compensation_failed"
      - alert: SagaCompensatingTooLong
        expr: max by (job, saga) (saga_compensating_too_long) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} {{ $labels.saga }} sagas have been undoing for too long"
          description: "Run: manage.py saga_list --status compensating"
      - alert: SagaNeedsPerson
        expr: >-
          max by (job, saga) (saga_needs_person)
          - max by (job, saga) (saga_unfinished{status="compensation_failed"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.saga }} sagas wait for a person"
          description: "Run: manage.py saga_list --status failed,late_signal,unconfirmed"
      - alert: SagaStuck
        expr: max by (job, saga) (saga_stuck) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.saga }} sagas are stuck on a step"
          description: "Run: manage.py saga_list --status stuck"
      - alert: SagaCompensationRateHigh
        expr: >-
          max by (job, saga) (increase(saga_compensated_total[15m]))
          / (max by (job, saga) (increase(saga_compensated_total[15m]))
          + max by (job, saga) (increase(saga_completed_total[15m])) >= 20) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.saga }} sagas are being undone"
          description: "Run: manage.py saga_list --status compensated --ended-within 15m"
      - alert: SagaPivotFailing
        expr: max by (job, saga, step) (increase(saga_pivot_failures_total[15m])) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The pivot {{ $labels.step }} of {{ $labels.saga }} keeps failing"
          description: "Run: manage.py saga_list --step {{ $labels.step }} --newer-than 1h"
      - alert: SagaQueueLagging
        expr: max by (job, queue) (saga_queue_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Steps wait {{ $value | humanizeDuration }} on the queue {{ $labels.queue }}"
          description: Check that the queue has workers, and enough of them.
      - alert: SagaTimersLate
        expr: max by (job) (saga_timer_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Timers and deadlines are {{ $value | humanizeDuration }} late"
          description: "A worker may lack a version. Run: manage.py saga_versions"
      - alert: SagaSweepSilent
        expr: max by (job, sweep) (saga_sweep_age_seconds - 2 * saga_sweep_interval_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.sweep }} sweep is not running"
          description: Check that a worker is up. Lost work and timers wait until one is.
      - alert: SagaOutboxLagging
        expr: max by (job, database) (saga_outbox_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Messages wait {{ $value | humanizeDuration }} to leave {{ $labels.database }}"
          description: "Check the broker, and run: manage.py saga_subscribers"
      - alert: SagaInboxLagging
        expr: max by (job, database) (saga_inbox_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Events wait {{ $value | humanizeDuration }} in {{ $labels.database }}"
          description: "Run: manage.py saga_subscribers"
      - alert: SagaDeadLetters
        expr: max by (job, database) (saga_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages are parked in {{ $labels.database }}"
          description: "Run: manage.py saga_dead_letters"
      - alert: SagaBreakerOpen
        expr: max by (job, breaker) (saga_breaker_state{state!="closed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The breaker {{ $labels.breaker }} is open"
          description: The service behind it is failing. Its steps wait, and use no attempts.
      - alert: SagaLockWaitLong
        expr: max by (job) (saga_lock_wait_seconds) > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A saga has waited {{ $value | humanizeDuration }} for a lock"
          description: The admin's list of locks names the holder, which may need a person.
      - alert: SagaDatabaseDown
        expr: max by (job, database) (saga_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The database {{ $labels.database }} cannot be reached"
          description: Its steps and messages wait, and use no attempts.
      - alert: SagaMetricsMissing
        expr: absent(saga_database_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The saga metrics are not being scraped
          description: No other saga alert can fire. Check the target and its token.

# A Prometheus rules file. It expects brokers to be scraped with job="mercurio" and the labels namespace, broker and pod.
groups:
  - name: mercurio
    rules:
      - alert: MercurioBrokerDown
        expr: max by (namespace, broker) (up{job="mercurio"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No pod of {{ $labels.namespace }}/{{ $labels.broker }} answers.
          description: Look at its pods and their logs.
      - alert: MercurioNoActiveBroker
        expr: max by (namespace, broker) (mercurio_active) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No pod of {{ $labels.namespace }}/{{ $labels.broker }} holds the database, so no client can connect.
          description: The field database_error of a pod's /healthz has the cause.
      # Only the pods of a pair have this metric.
      - alert: MercurioStandbyMissing
        expr: count by (namespace, broker) (mercurio_role_label_failing) < 2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The pair {{ $labels.namespace }}/{{ $labels.broker }} has only one pod that answers.
          description: Nothing would take over if it failed.
      - alert: MercurioRoleLabelFailing
        expr: mercurio_role_label_failing == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} cannot keep the role label."
          description: After a failover the Service would lead to no pod, or the wrong one. The log has the cause.
      - alert: MercurioFrequentTakeovers
        expr: changes(max by (namespace, broker) (mercurio_storage_epoch)[30m:1m]) > 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.broker }} has restarted or failed over {{ $value }} times in 30 minutes."
          description: Each time disconnects every client. Look for restarts, and for a slow or unreachable database.
      - alert: MercurioStorageFailing
        expr: mercurio_storage_up == 0 and mercurio_active == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} cannot commit, so acknowledgements wait."
          description: Check that the database is reachable and has disk space.
      - alert: MercurioStandbyUnfit
        expr: mercurio_storage_up == 0 and mercurio_active == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The standby {{ $labels.namespace }}/{{ $labels.pod }} could not take over.
          description: It cannot reach the database, or is older than its schema.
      - alert: MercurioCommitsSlow
        expr: rate(mercurio_storage_commit_seconds_total[5m]) / rate(mercurio_storage_batches_total[5m]) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Commits of {{ $labels.namespace }}/{{ $labels.pod }} take {{ $value | humanizeDuration }}.
          description: Every acknowledgement of stored state waits that long. Check the database's disk and load.
      - alert: MercurioStoredRowsSetAside
        expr: mercurio_storage_rows_set_aside > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} could not restore {{ $value }} stored rows."
          description: The log of its start names them.
      - alert: MercurioMessagesDropped
        expr: increase(mercurio_messages_dropped_total{cause=~"queue_full|memory_full|retained_full|bridge_refused"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} drops messages: {{ $labels.cause }}."
          description: A receiver is too slow or away for too long, or a limit is too low. The log names the client.
      - alert: MercurioMemoryTight
        expr: mercurio_memory_used_bytes / mercurio_memory_limit_bytes > 0.7
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} uses {{ $value | humanizePercentage }} of its memory budget."
          description: From 90%, backlogs and retained messages stop growing. Raise the pod's memory limit.
      - alert: MercurioEventLoopSlow
        expr: nodejs_eventloop_lag_p99_seconds{job="mercurio"} > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The event loop of {{ $labels.namespace }}/{{ $labels.pod }} lags by {{ $value | humanizeDuration }}.
          description: The broker is short of CPU. Check its limit and its node.
      - alert: MercurioBridgeDown
        expr: mercurio_bridge_connected == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The bridge {{ $labels.bridge }} of {{ $labels.namespace }}/{{ $labels.broker }} is down.
          description: Messages queue up to its limit. The broker's status has the cause.
      - alert: MercurioCertificateExpiring
        expr: 0 < mercurio_tls_expiry_seconds{kind!="crl"} < 7 * 86400
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.subject }} of {{ $labels.namespace }}/{{ $labels.pod }} expires in {{ $value | humanizeDuration }}.
          description: Renew {{ $labels.path }}. It is loaded without a restart.
      - alert: MercurioCertificateExpired
        expr: mercurio_tls_expiry_seconds{kind!="crl"} <= 0
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.subject }} of {{ $labels.namespace }}/{{ $labels.pod }} has expired.
          description: Renew {{ $labels.path }}, or take an unused CA out of it.
      - alert: MercurioRevocationListOverdue
        expr: mercurio_tls_expiry_seconds{kind="crl"} <= 0
        labels:
          severity: warning
        annotations:
          summary: The revocation list of {{ $labels.subject }} on {{ $labels.namespace }}/{{ $labels.pod }} is past its next update.
          description: Replace {{ $labels.path }}.
      - alert: MercurioReloadFailed
        expr: mercurio_reload_failed_items > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} could not load a changed file."
          description: The old contents stay in force, but a restart would fail. The field failures of /healthz has the cause.
  - name: mercurio-operator
    rules:
      - alert: MercurioOperatorDown
        expr: absent(mercurio_operator_leader == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No Mercurio operator is working.
          description: Brokers serve and fail over, but no change applies, not even a revocation.
      - alert: MercurioBrokerNotReady
        expr: mercurio_operator_broker_condition{condition="Ready"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No client can connect to {{ $labels.broker_namespace }}/{{ $labels.broker }}.
          description: kubectl describe mercuriobroker gives the cause.
      - alert: MercurioBrokerDegraded
        expr: mercurio_operator_broker_condition{condition="Degraded"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.broker_namespace }}/{{ $labels.broker }} is degraded."
          description: kubectl describe mercuriobroker gives the cause.

# Prometheus alert rules for what Moorage cannot report itself. docs/monitoring.md describes them.
# Findings reach Alertmanager through a channel, so no rule here repeats one. Severities are those of findings.
# Every web server gives the same figures, so the rules drop `instance`.
groups:
  - name: moorage
    rules:
      # With several consoles in one Prometheus, repeat this rule with each one's `job`.
      - alert: MoorageSilent
        expr: absent(moorage_build_info)
        for: 3m
        labels: {severity: high}
        annotations:
          summary: Moorage gives no metrics
          description: >-
            It is down, or refuses the token. It may be reporting no new problems, and the alerts that it has sent
            cannot resolve. Look at this target in Prometheus, and at /readyz?verbose.

      - alert: MooragePartDown
        expr: max without (instance) (moorage_component_healthy{type=~"database|broker|beat|worker"}) == 0
        for: 3m
        labels: {severity: high}
        annotations:
          summary: "Moorage's {{ $labels.name }} is unhealthy"
          description: Problems may be neither found nor sent. The Status page says what is wrong.

      - alert: MoorageNotificationsFailing
        expr: max without (instance) (moorage_component_healthy{type="notifications"}) == 0
        for: 10m
        labels: {severity: high}
        annotations:
          summary: A channel of Moorage's is failing
          description: Its messages do not arrive. An admin can see why under Notifications.

      - alert: MoorageHeld
        expr: max without (instance) (moorage_restore_held) == 1
        for: 30m
        labels: {severity: medium}
        annotations:
          summary: Moorage was restored, and has not been released
          description: It sends no alert and runs no operation until an admin follows its banner.

      # Moorage has a finding for a stale source. This is for when it has stopped finding things too.
      - alert: MoorageNotSyncing
        expr: |
          min without (instance) (moorage_sync_age_seconds) > 900
          unless max without (instance) (moorage_sync_paused) == 1
          unless on (job) moorage_findings_by_kind{kind="stale_source"}
          unless on (job) moorage_component_healthy{type=~"database|broker|beat|worker"} == 0
        for: 5m
        labels: {severity: high}
        annotations:
          summary: "Moorage is not syncing the {{ $labels.kind }} {{ $labels.source }}"
          description: Its data is over 15 minutes old, and no finding says so. Look at the workers' logs.

      - alert: MoorageProblemNotSent
        expr: |
          max without (instance) (moorage_causes{severity="high"}) > 0
          unless on (job) moorage_component_healthy{type="notifications"}
        for: 5m
        labels: {severity: high}
        annotations:
          summary: "Moorage has found a problem in {{ or $labels.cluster $labels.cloud }}, and has no channel"
          description: "Causes of high severity: {{ $value }}. Open its overview, and add a channel under Notifications."

      - alert: MoorageBackupOld
        expr: min without (instance) (moorage_backup_age_seconds) > 26 * 3600
        for: 1h
        labels: {severity: medium}
        annotations:
          summary: Moorage has no backup from the last 26 hours
          description: Check the job that runs `moorage backup`.

      - alert: MoorageAppsLeftOut
        expr: |
          max without (instance) (moorage_apps_left_out) > 0
          and on (job) moorage_app_instances_available
        for: 1h
        labels: {severity: low}
        annotations:
          summary: "Apps with no series of their own: {{ $value }}"
          description: Sums over apps fall short. Raise MOORAGE_METRICS_MAX_APPS.

  - name: moorage-capacity
    rules:
      - alert: MoorageClusterCpusNearlyFull
        expr: max without (instance) (moorage_cpus_allocated / (moorage_cpus_usable > 0)) > 0.9
        for: 30m
        labels: {severity: medium}
        annotations:
          summary: "{{ $labels.cluster }} has allocated {{ $value | humanizePercentage }} of its usable CPUs"
          description: A lost node's tasks may find no room. The Capacity page shows what still fits.

      - alert: MoorageClusterMemoryNearlyFull
        expr: max without (instance) (moorage_memory_allocated_bytes / (moorage_memory_usable_bytes > 0)) > 0.9
        for: 30m
        labels: {severity: medium}
        annotations:
          summary: "{{ $labels.cluster }} has allocated {{ $value | humanizePercentage }} of its usable memory"
          description: A lost node's tasks may find no room. The Capacity page shows what still fits.

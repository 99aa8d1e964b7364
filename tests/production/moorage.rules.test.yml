# Cases for `promtool test rules`. ALERTS shows every rule at once, so each case also shows that no other fires.
rule_files: [../../deploy/prometheus/moorage.rules.yml]

tests:
  - name: a healthy console with an open problem and a channel raises nothing
    interval: 1m
    input_series:
      - &up {series: 'moorage_build_info{job="m", instance="a"}', values: 1x200}
      - {series: 'moorage_component_healthy{job="m", instance="a", type="beat", name="beat"}', values: 1x200}
      - {series: 'moorage_component_healthy{job="m", instance="a", type="master", name="m1"}', values: 0x200}
      - {series: 'moorage_component_healthy{job="m", instance="a", type="notifications"}', values: 1x200}
      - &cause {series: 'moorage_causes{job="m", instance="a", cluster="prod", severity="high"}', values: 2x200}
      - {series: 'moorage_sync_age_seconds{job="m", instance="a", kind="cloud", source="os"}', values: 30x200}
      - {series: 'moorage_backup_age_seconds{job="m", instance="a"}', values: 80000+60x200}
      - {series: 'moorage_restore_held{job="m", instance="a"}', values: 0x200}
      - {series: 'moorage_cpus_allocated{job="m", instance="a", cluster="empty"}', values: 0x200}
      - {series: 'moorage_cpus_usable{job="m", instance="a", cluster="empty"}', values: 0x200}
      # With the limit at 0, apps are left out on purpose.
      - &left_out {series: 'moorage_apps_left_out{job="m", instance="a"}', values: 7x200}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}

  - name: silence is noticed, but not a restart, nor the loss of one web server of two
    interval: 1m
    input_series:
      - {series: 'moorage_build_info{job="m", instance="a"}', values: 1x4 stale _ 1x22 stale}
      - {series: 'moorage_build_info{job="m", instance="b"}', values: 1x4 stale _ 1x3 stale}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[32m])', eval_time: 32m, exp_samples: []}
      - expr: &firing count by (alertname, severity, name, source, cluster) (ALERTS{alertstate="firing"})
        eval_time: 33m
        exp_samples: [{labels: '{alertname="MoorageSilent", severity="high"}', value: 1}]

  - name: a dead worker is one alert, however many web servers say so, and explains the stale data
    interval: 1m
    input_series:
      - *up
      - {series: 'moorage_component_healthy{job="m", instance="a", type="worker", name="sync-worker"}', values: 0x60}
      - {series: 'moorage_component_healthy{job="m", instance="b", type="worker", name="sync-worker"}', values: 0x60}
      - &stale {series: 'moorage_sync_age_seconds{job="m", instance="a", kind="cloud", source="os"}', values: 0+60x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples: [{labels: '{alertname="MooragePartDown", severity="high", name="sync-worker"}', value: 1}]

  - name: stale data is raised only while no finding says so, and never for a paused source
    interval: 1m
    input_series:
      - *up
      - *stale
      - {series: 'moorage_sync_age_seconds{job="m", instance="a", kind="cluster", source="lab"}', values: 0+60x60}
      - {series: 'moorage_sync_paused{job="m", instance="a", kind="cluster", source="lab"}', values: 1x60}
      - {series: 'moorage_findings_by_kind{job="m", instance="a", cloud="os", kind="stale_source"}', values: _x40 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: [{labels: '{alertname="MoorageNotSyncing", severity="high", source="os"}', value: 1}]
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}

  - name: a problem that no channel would send is raised here
    interval: 1m
    input_series: [*up, *cause]
    alert_rule_test:
      - alertname: MoorageProblemNotSent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: m, cluster: prod, severity: high}
            exp_annotations:
              summary: Moorage has found a problem in prod, and has no channel
              description: "Causes of high severity: 2. Open its overview, and add a channel under Notifications."

  - name: the rest
    interval: 1m
    input_series:
      - *up
      - *left_out
      - {series: 'moorage_app_instances_available{job="m", instance="a", app="web"}', values: 1x200}
      - {series: 'moorage_component_healthy{job="m", instance="a", type="notifications"}', values: 0x200}
      - {series: 'moorage_restore_held{job="m", instance="a"}', values: 1x200}
      - {series: 'moorage_backup_age_seconds{job="m", instance="a"}', values: 93000+60x200}
      - {series: 'moorage_cpus_allocated{job="m", instance="a", cluster="prod"}', values: 95x200}
      - {series: 'moorage_cpus_usable{job="m", instance="a", cluster="prod"}', values: 100x200}
      - {series: 'moorage_memory_allocated_bytes{job="m", instance="a", cluster="prod"}', values: 89x200}
      - {series: 'moorage_memory_usable_bytes{job="m", instance="a", cluster="prod"}', values: 100x200}
      - {series: 'moorage_memory_allocated_bytes{job="m", instance="a", cluster="lab"}', values: 91x200}
      - {series: 'moorage_memory_usable_bytes{job="m", instance="a", cluster="lab"}', values: 100x200}
    promql_expr_test:
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="MoorageAppsLeftOut", severity="low"}', value: 1}
          - {labels: '{alertname="MoorageBackupOld", severity="medium"}', value: 1}
          - {labels: '{alertname="MoorageClusterCpusNearlyFull", severity="medium", cluster="prod"}', value: 1}
          - {labels: '{alertname="MoorageClusterMemoryNearlyFull", severity="medium", cluster="lab"}', value: 1}
          - {labels: '{alertname="MoorageHeld", severity="medium"}', value: 1}
          - {labels: '{alertname="MoorageNotificationsFailing", severity="high"}', value: 1}

groups:
  - name: ringleader
    rules:
      - alert: RingleaderNoLeader
        expr: max by (job) (ringleader_has_leader) == 0
        for: 15s
        annotations:
          summary: No member of {{ $labels.job }} knows of a leader.

      - alert: RingleaderNoService
        expr: max by (job) (ringleader_is_serving) == 0
        for: 1m
        annotations:
          summary: The service of {{ $labels.job }} is up on no member. It does not start, or a handover is blocked.

      - alert: RingleaderMemberDown
        expr: up{job=~"ringleader.*"} == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: RingleaderVoteMissing
        expr: ringleader_voters < ringleader_members
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} is not in touch with every voter."

      - alert: RingleaderNoStandby
        expr: sum by (job) (ringleader_is_eligible) < 2
        for: 5m
        annotations:
          summary: No other member of {{ $labels.job }} could take over.

      - alert: RingleaderLeaderKeepsChanging
        expr: max by (job) (increase(ringleader_leader_changes_total[15m])) > 3
        annotations:
          summary: The leader of {{ $labels.job }} has changed more than three times in 15 minutes.

      - alert: RingleaderServiceKeepsFailing
        expr: ringleader_failed_terms >= 3
        annotations:
          summary: The service has failed in three or more consecutive terms of {{ $labels.instance }}.

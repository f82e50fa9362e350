global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

# Give each ring a job of its own, with a name that starts with "ringleader".
scrape_configs:
  - job_name: ringleader
    static_configs:
      - targets: ["alpha:8000", "beta:8000", "gamma:8000"]

global:
  scrape_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: auc-monitor  # the rules look for jobs whose name starts like this
    static_configs:
      - targets: ["monitor:9630"]  # every replica

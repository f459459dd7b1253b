# Prometheus scrapes ljprof: prometheus --config.file=prometheus.yml
scrape_configs:
  - job_name: ljprof
    scrape_interval: 15s
    static_configs:
      - targets: ['127.0.0.1:6060']
    # With a token:
    # authorization: {credentials_file: /etc/prometheus/ljprof-token}

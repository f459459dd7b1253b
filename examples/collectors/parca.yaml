# Parca scrapes ljprof: parca --config-path=parca.yaml
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: ljprof
    scrape_interval: 10s
    static_configs:
      - targets: ['127.0.0.1:6060']
    # With a token:
    # authorization: {credentials_file: /etc/parca/ljprof-token}
    profiling_config:
      # process_cpu is on by default. Naming it here would lose its `delta`, and with that `seconds`.
      pprof_config:
        # Needs ljprof.heap.start().
        memory: {enabled: true}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}

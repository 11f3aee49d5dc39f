global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: knowtree
    scheme: https
    tls_config: {ca_file: /run/secrets/ca.crt}
    authorization: {credentials_file: /run/knowtree/token}
    static_configs:
      - targets:
          - ingest:8470
          - belief:8470
          - difficulty:8470
          - scoring:8470
          - forecast:8470
          - training:8470
          - console:8470

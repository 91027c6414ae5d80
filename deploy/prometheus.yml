global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: agentsandbox-server
    authorization: {credentials_file: /tokens/prometheus}
    # Compose gives a service's name the address of each of its containers.
    dns_sd_configs:
      - {names: [server], type: A, port: 8000}
  - job_name: agentsandbox-worker
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}

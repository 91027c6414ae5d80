apiVersion: 1
providers:
  - name: AgentSandbox
    type: file
    options: {path: /etc/grafana/dashboards}

apiVersion: 1
providers:
  - {name: knowtree, type: file, options: {path: /etc/grafana/dashboards}}

# PROMETHEUS_URL comes from Grafana's own environment.
apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    isDefault: true
    url: ${PROMETHEUS_URL}
    jsonData:
      timeInterval: 15s  # Must equal Prometheus's scrape interval.

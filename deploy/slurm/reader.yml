# /etc/training-exporter/config.yml on the one machine that reads the shared file system.
listen: ":9606"
paths: [/shared/runs]
origins:
  /shared/runs: cluster
devices:
  vendors: none

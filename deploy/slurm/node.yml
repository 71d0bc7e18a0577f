# /etc/training-exporter/config.yml on every compute node: cards and Slurm job ids, and no files.
listen: ":9606"

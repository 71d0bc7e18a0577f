# Privileged, because an unprivileged container takes its NPUs for itself and would lock training out.
services:
  exporter:
    privileged: true
    environment:
      TRAINING_EXPORTER_DEVICES__VENDORS: ascend
    volumes:
      - /usr/local/Ascend/driver:/usr/local/Ascend/driver:ro
      - /usr/local/dcmi:/usr/local/dcmi:ro

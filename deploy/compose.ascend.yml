# Privileged, because an unprivileged container takes its NPUs for itself and would lock training out.
services:
  exporter:
    privileged: true
    environment:
      TRAINING_EXPORTER_DEVICES__VENDORS: ascend
      LD_LIBRARY_PATH: /usr/local/Ascend/driver/lib64/driver:/usr/local/Ascend/driver/lib64/common
    volumes:
      - /usr/local/Ascend/driver:/usr/local/Ascend/driver:ro
      - /usr/local/dcmi:/usr/local/dcmi:ro

# The host's own ROCm is used, so that the library matches the driver.
services:
  exporter:
    environment:
      TRAINING_EXPORTER_DEVICES__VENDORS: amd
    devices: [/dev/kfd, /dev/dri]
    volumes:
      - ${ROCM_PATH:-/opt/rocm}:/opt/rocm:ro

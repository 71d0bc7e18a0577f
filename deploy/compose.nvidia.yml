# Needs the NVIDIA Container Toolkit. The exporter only reads the cards; training keeps them.
services:
  exporter:
    environment:
      TRAINING_EXPORTER_DEVICES__VENDORS: nvidia
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, utility]

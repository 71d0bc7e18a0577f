apiVersion: v2
name: training-exporter
description: Tells you when a training run needs you, from the files it already writes
type: application
version: 0.1.0
appVersion: "0.1.0"

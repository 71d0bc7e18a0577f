from training_exporter.cli.main import main

main()

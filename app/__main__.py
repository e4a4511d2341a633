from dlfc.cli.main import main

main()

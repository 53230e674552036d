from sparkbmf.cli.main import main

main()

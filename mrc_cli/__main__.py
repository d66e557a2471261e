from mrc_cli.commands.app import main

main()

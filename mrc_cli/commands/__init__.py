"""The command-line interface: one module per subcommand, for argument parsing and output."""

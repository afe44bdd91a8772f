"""One module per subcommand, each with a function named `run_command`."""

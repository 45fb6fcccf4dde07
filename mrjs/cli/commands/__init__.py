"""One module for each command. `mrjs.cli.parser` lists them."""

from cogfit.cli.commands import main

main(prog_name="cogfit")

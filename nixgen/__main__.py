from nixgen.cli import run

run()

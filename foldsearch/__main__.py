from foldsearch.cli import main

main()

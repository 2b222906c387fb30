from zslkit.commands.cli import main

main()

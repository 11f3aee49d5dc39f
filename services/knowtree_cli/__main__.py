from knowtree_cli.app import main

main()

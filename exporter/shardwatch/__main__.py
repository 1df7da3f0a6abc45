from shardwatch.cli import main

main()

from softgate.pipelines.cli import main

main()

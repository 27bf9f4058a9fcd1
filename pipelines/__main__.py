import sys

from softgate.pipelines.workspace import preloader

if sys.argv[1:2] == [preloader.COMMAND]:
    sys.argv[1:] = preloader.serve(*sys.argv[2:])
elif sys.argv[1:2] in (["stage"], ["sealed-benchmark"]):
    preloader.hand_over()

from softgate.pipelines.cli import main

main()

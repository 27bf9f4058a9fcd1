"""What the tasks of every flow share."""

from prefect import task
from prefect.cache_policies import NO_CACHE

# Files say what is up to date, and hold the results: Prefect should neither cache nor store them.
step = task(cache_policy=NO_CACHE, persist_result=False)


def say(name: str, news: str) -> None:
    print(f"{name:<11}{news}" if len(name) < 11 else f"{name} {news}", flush=True)

"""Pure Python. For each line of input it does some work, and prints the milliseconds of that."""

import sys
import time


def collatz(number: int) -> int:
    steps = 0
    while number != 1:
        number = 3 * number + 1 if number % 2 else number // 2
        steps += 1
    return steps


def primes(limit: int) -> int:
    found = 0
    for number in range(2, limit):
        divisor = 2
        while divisor * divisor <= number and number % divisor:
            divisor += 1
        found += divisor * divisor > number
    return found


def words(count: int) -> int:
    seen: dict[str, int] = {}
    for number in range(count):
        word = str(number * 7919 % 1009)
        seen[word] = seen.get(word, 0) + 1
    return len(seen)


def work() -> None:
    for number in range(1, 6000):
        collatz(number)
    primes(40_000)
    words(100_000)


for _ in sys.stdin:
    start = time.perf_counter()
    work()
    print("RESULT", 1e3 * (time.perf_counter() - start), flush=True)

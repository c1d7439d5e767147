"""How the benchmarks sum up their runs."""

import sys

from harness import SOURCE, Case, main

COMPARISON = """
from measure import compare
peer = iter([9.0, None, 3.0, None, 4.0])
compare("ns", {"base": lambda: 2.0, "peer": lambda: next(peer), "broken": lambda: None}, "base", 5)
"""


class Comparison(Case):
    def test_failed_runs_are_left_out_of_the_median(self):
        table = self.call(sys.executable, "-B", "-c", COMPARISON, PYTHONPATH=SOURCE / "bench").stdout
        self.assertRegex(table, r"peer +4 +\(3 to 9, 3\) +2\.000")
        self.assertRegex(table, "broken +no run gave a result")


main()

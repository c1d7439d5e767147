"""How reports spell names and counters."""

from harness import SOURCE, main
from made_runs import ReportCase


class Spelling(ReportCase):
    def test_a_name_too_long_for_the_cpp_library_is_demangled(self):
        tags = [f"Policy{number}" for number in range(150)]
        source = "".join(f"struct {tag};" for tag in tags)
        source += 'template <class...> [[gnu::noinline]] int gemm(int n) { asm(""); return n; }'
        self.write("long.cpp", source + f"int main() {{ return gemm<{', '.join(tags)}>(0); }}")
        self.call("gpucc", "g++", "long.cpp", "-o", "long")
        self.call("./long", GPUPROF_OUTPUT="run")
        self.assertIn(f"int gemm<{', '.join(tags)}>(int)", [row["name"] for row in self.table("regions")])
        self.assertRegex(self.report("--table", "call_tree", "--width", 80), r"int gemm<\.\.\.>\(\.\.\.\)")

    def test_a_narrow_terminal_keeps_openmp_labels(self):
        name = "app::Domain::advance_the_fields(double*, double const*, int) [OpenMP region {}]"
        with self.made() as run:
            thread = run.thread()
            with run.inside(thread, "main", 0, 30):
                run.visit(thread, name.format(0), 0, 20)
                run.visit(thread, name.format(1), 20, 30)
        for width, form in (90, "app::Domain::advance_the_fields(...)"), (60, "..."):
            text = self.report("--table", "call_tree", "--width", width)
            self.assertLessEqual(max(map(len, text.splitlines())), width)
            for number in 0, 1:
                self.assertIn(f"{form} [OpenMP region {number}]", text)

    def test_counters_have_units_and_groups(self):
        self.call("tar", "-xf", SOURCE / "tests" / "fixtures" / "version_1.tar.xz", "--strip-components=1")
        rows = {row["counter"]: row for row in self.table("kernel_counters", "traces/modelled")}
        self.assertEqual(
            [name for name, row in rows.items() if not row["unit"] or row["group"] == "other"], []
        )
        self.assertEqual(
            (rows["global_load_bytes"]["unit"], rows["global_load_bytes"]["group"]), ("byte", "memory")
        )
        # Each of 64 x 256 threads loads one float, in six launches.
        self.assertRegex(
            self.report("--table", "kernel_counters", run="traces/modelled"),
            r"Counters of scale\(float\*, float\): memory\n(.+\n)+"
            r" +393 kB +65\.5 kB +6 of 6 +global_load_bytes",
        )


main()

"""For generated programs, the profile that is summed as they run equals that of their trace."""

import json
import random
import struct
import subprocess

from harness import SANITIZE, Case, environment, main

HEAD = """
#include <gpuprof.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <thread>
volatile int zero;
thread_local jmp_buf* landing;
"""
FUNCTIONS, PROGRAMS = 6, 25
EXACT = ("calls", "bytes", "kind", "is_throttled")


def statement(draw, name, level):
    callee = f"{name}_{draw.randrange(level + 1, FUNCTIONS + 1)}"
    region = f'"region {draw.randrange(7)}"'
    return draw.choice(
        [
            f"{callee}();",
            f"for (int i = 0; i < {draw.choice([2, 5])}; ++i) {callee}();",
            f"try {{ {callee}(); throw_unless(zero); }} catch (int) {{}}",
            f"{{ jmp_buf to; if (setjmp(to) == 0) {{ {callee}(); landing = &to; jump_unless(zero); }} }}",
            f"gpuprof_region_begin({region});",
            f"gpuprof_region_end({region});",
            f"gpuprof_region_begin({region}); usleep(50); {callee}();",
            f'gpuprof_counter("level", {draw.randrange(100)});',
            f'if (FILE* f = fopen("out{draw.randrange(3)}", "w")) fprintf(f, "%d", zero), fclose(f);',
            f"std::thread({name}_{FUNCTIONS}).join();",
        ]
    )


def source():
    text = HEAD + "[[gnu::noinline]] void throw_unless(int no) { if (!no) throw 1; }\n"
    text += "[[gnu::noinline]] void jump_unless(int no) { if (!no) longjmp(*landing, 1); }\n"
    for seed in range(PROGRAMS):
        draw, name = random.Random(seed), f"p{seed}"
        text += f"[[gnu::noinline]] void {name}_{FUNCTIONS}() {{ zero = 0; }}\n"
        for level in reversed(range(FUNCTIONS)):
            body = " ".join(statement(draw, name, level) for _ in range(draw.randint(3, 6)))
            text += f"[[gnu::noinline]] void {name}_{level}() {{ {body} }}\n"
    starts = ", ".join(f"p{seed}_0" for seed in range(PROGRAMS))
    return text + f"void (*starts[])() = {{{starts}}};\nint main(int, char** v) {{ starts[atoi(v[1])](); }}\n"


class LiveProfile(Case):
    def report(self, run):
        tables = json.loads(self.call("gpuprof", "report", run, "--format", "json").stdout)
        files = {row["file"]: (row["calls"], row["bytes_written"]) for row in tables["files"]}
        values = {row["name"]: (row["samples"], row["min"], row["max"]) for row in tables["values"]}
        return {row["path"]: row for row in tables["paths"]}, files, values

    def test_generated_programs(self):
        self.write("programs.cpp", source())
        self.call("gpucc", "g++", "-O0" if SANITIZE else "-O1", "programs.cpp", "-pthread", "-o", "programs")
        for seed in range(PROGRAMS):
            with self.subTest(seed):
                run = self.folder / f"run{seed}"
                self.call("./programs", seed, GPUPROF_OUTPUT=run, GPUPROF_MERGE="later")
                (spool,) = (run / "spool").glob("*.spool")
                length = struct.pack("<Q", spool.stat().st_size)
                subprocess.run(
                    ["gpuprof", "follow", spool],
                    input=length,
                    env=environment(),
                    capture_output=True,
                    check=True,
                )
                self.call("gpuprof", "merge", run)
                self.call("gpuprof", "check", run)
                live, *live_rest = self.report(next((run / "profiles").glob("*.json")))
                whole, *whole_rest = self.report(run / "traces.otf2")
                self.assertEqual((live.keys(), live_rest), (whole.keys(), whole_rest))
                for path, row in whole.items():
                    self.assertEqual(
                        [live[path][field] for field in EXACT], [row[field] for field in EXACT], path
                    )
                    for field in ("inclusive_s", "exclusive_s"):
                        # Each converts ticks along its own line through the clock's samples.
                        margin = 5e-6 + 1e-8 * row["calls"] + row["inclusive_s"] / 500
                        self.assertAlmostEqual(live[path][field], row[field], delta=margin, msg=path)


main()

"""File I/O: tests/programs/files.c says itself how many bytes it has moved."""

import errno
import json
import platform
import sys
import unittest
from collections import Counter

import otf2
from harness import PROGRAMS, SANITIZE, main
from profile_cases import ProfileCase
from traces import TracingCase

ODD = '=text, "odd".txt'
# Read and written.
BYTES = {"plain.bin": (5030, 5100), ODD: (100_015, 100_015)}
LOAD = 'dlopen("libp.so", RTLD_LAZY)'
CALL = f'((int (*)())dlsym({LOAD}, "run"))();'

# Each call moves a power of two, so a sum tells which are missing.
RARER_CALLS = """
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
int _IO_getc(FILE*), _IO_putc(int, FILE*), scan_as_c89(FILE*, const char*, ...) __asm__("fscanf");
int main(void) {
  static char text[64] = "0123456789abcdef", name[] = "XXXXXX";
  const int file = mkostemp(name, O_CLOEXEC);
  FILE* const stream = fdopen(file, "r+");
  _IO_putc('a', stream), fflush(stream);
  dprintf(file, "%d", 10);
  pwritev2(file, &(struct iovec){text, 16}, 1, 3, 0);
  rewind(stream), _IO_getc(stream), scan_as_c89(stream, "%2s", text);
  preadv2(file, &(struct iovec){text, 8}, 1, 0, 0);
}
"""
ASYNCHRONOUS = """
#include <aio.h>
#include <fcntl.h>
static long finish(struct aiocb* request) {
  const struct aiocb* list[] = {0, request};
  return aio_suspend(list, 2, 0) == 0 ? aio_return(request) : -1;
}
int main(void) {
  static char text[64];
  const int file = open("file", O_CREAT | O_RDWR, 0600);
  struct aiocb one = {.aio_fildes = file, .aio_buf = text, .aio_nbytes = 16}, *list[] = {0, &one};
  long moved = (aio_write(&one), finish(&one));
  aio_fsync(O_SYNC, &one), finish(&one);
  one.aio_offset = 15, aio_read(&one), moved += finish(&one);
  one.aio_offset = 0, one.aio_nbytes = 2, one.aio_lio_opcode = LIO_READ;
  lio_listio(LIO_WAIT, list, 2, 0), moved += aio_return(&one);
  static struct aiocb many[2 * TURNS + 1];
  for (int i = 0; i < 2 * TURNS; ++i) {
    many[i] = one, many[i].aio_lio_opcode = i % 2 ? LIO_READ : LIO_WRITE, list[1] = &many[i];
    lio_listio(LIO_WAIT, list, 2, 0);
  }
  for (int i = 0; i < 2 * TURNS; ++i) aio_return(&many[i]);
  return moved != 19;
}
"""
COPIES = """
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>
int main(void) {
  int ends[2], from = open("from", O_RDONLY), to = open("to", O_CREAT | O_WRONLY, 0600);
  return sendfile(to, from, 0, 1) != 1 || copy_file_range(from, 0, to, 0, 2, 0) != 2 || pipe(ends) != 0 ||
         splice(from, 0, ends[1], 0, 4, 0) != 4 || splice(ends[0], 0, to, 0, 3, 0) != 3;
}
"""
CLOSES_UNSEEN = """
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void) {
  for (int way = 0; way < 2; ++way) {
    int ends[2], file = open("kept", O_CREAT | O_WRONLY, 0600);
    char bytes[8];
    write(file, "abc", 3);
    way == 0 ? (void)syscall(SYS_close, file) : closefrom(file);
    if (pipe(ends) != 0 || ends[0] != file || write(ends[1], "defg", 4) != read(ends[0], bytes, 8)) return 1;
  }
}
"""

# The bad pointers must fail as they do unwatched.
NAMES = """
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
int main(void) {
  struct stat status;
  char* volatile nowhere = (char*)8;
  mkdir("d", 0700);
  mkdir("./d/e/", 0700);
  for (int i = 0; i < 3; ++i) stat("d/e", &status);
  fopen("d/missing", "r");
  const int folder = open("d", O_RDONLY);
  renameat(folder, "e", folder, "f");
  access("/proc/self/maps", F_OK);
  rmdir("d/f");
  return !(unlink(nowhere) < 0 && open(nowhere, O_RDONLY) < 0 && errno == EFAULT);
}
"""

DEEP_PYTHON = """
import os
file = os.open("out", os.O_CREAT | os.O_WRONLY)
def key(): os.pwrite(file, b"k", 0)
def value(): os.pwrite(file, b"v", 0)
def descend(depth):
    if depth: return descend(depth - 1)
    for _ in range(30000): key(), value(), value()
descend(150)
"""

LISTS = """
#include <dirent.h>
#include <errno.h>
#include <unistd.h>
int main(void) {
  int ends[2];
  DIR* folder = opendir("d");
  for (errno = 0; readdir(folder);) {}
  return errno || fsync(dirfd(folder)) || closedir(folder) || pipe(ends) || close(ends[0]);
}
"""

PLACES = """
#include <stdio.h>
#define APART __attribute__((noipa))
static FILE* file;
APART int put(void) { return putc('x', file) + fwrite("yz", 1, 2, file); }
APART int key(void) { return put() + 1; }
APART int value(void) { return put() + 2; }
APART int tree(int depth) { return depth == 0 ? put() : tree(depth - 1) + tree(depth - 1); }
APART int heading(void) { return tree(3) + 1; }
APART int body(void) { return tree(6) + 2; }
APART int book(void) { return tree(20) + 3; }
int main(void) {
  file = fopen("out", "w");
  for (int i = 0; i < 100000; ++i) key(), value(), value();
  book();
  for (int i = 0; i < 5000; ++i) heading(), body();
}
"""


@unittest.skipIf(SANITIZE, "a sanitizer stands in for the same functions")
class Files(ProfileCase, TracingCase):
    def build(self, *flags):
        self.call("gpucc", "gcc", "-O2", *flags, PROGRAMS / "files.c", "-o", "files")

    def table(self, name):
        return json.loads(self.call("gpuprof", "report", self.output, "--format", "json").stdout)[name]

    def assert_bytes(self):
        self.assertEqual(self.result.stdout, f"5100 5030 100015 100015 {errno.ENOENT}\n")
        self.assertEqual(
            {row["file"]: (row["bytes_read"], row["bytes_written"]) for row in self.table("files")},
            {f"{self.folder}/": (0, 0)}
            | {str(self.folder / name): amounts for name, amounts in BYTES.items()},
        )

    def test_bytes_by_file_however_the_calls_are_spelled(self):
        for flags in ([], ["-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"], ["-fno-plt", "-Wl,-z,now"]):
            with self.subTest(flags):
                self.build(*flags)
                self.record("./files")
                self.assert_bytes()
        self.assertEqual((self.folder / "plain.bin").stat().st_mode & 0o707, 0o600)

    def bytes_of(self, source, *flags):
        self.call("gpucc", "gcc", "-O1", "-D_GNU_SOURCE", *flags, self.write("calls.c", source))
        self.record("./a.out")
        return [(row["bytes_read"], row["bytes_written"]) for row in self.table("files")]

    def test_calls_of_older_and_newer_c_libraries(self):
        for flags in ([], ["-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"]):
            with self.subTest(flags):
                self.assertEqual(self.bytes_of(RARER_CALLS, *flags), [(1 + 2 + 8, 1 + 2 + 16)])

    def test_asynchronous_requests_have_the_bytes_that_they_moved(self):
        # So many calls share visits.
        for turns, flags in (0, []), (10_000, ["-D_FILE_OFFSET_BITS=64"]):
            with self.subTest(turns):
                moved = self.bytes_of(ASYNCHRONOUS, f"-DTURNS={turns}", *flags)
                self.assertEqual(moved, [(1 + 2 + 2 * turns, 16 + 2 * turns)])
                # The open, and four each that submit and fetch, of which three wait in between.
                self.assertEqual(self.table("files")[0]["calls"], 1 + 4 + 4 + 3 + 4 * turns)

    def test_a_copy_inside_the_kernel_counts_for_both_files(self):
        self.write("from", "x" * 100)
        self.assertCountEqual(self.bytes_of(COPIES), [(1 + 2 + 4, 0), (0, 1 + 2 + 3)])

    def test_calls_on_names_count_for_their_folders(self):
        self.bytes_of(NAMES)
        outer, inner = f"{self.folder}/", f"{self.folder}/d/"
        self.assertCountEqual(
            [(row["path"].split()[-1], row["file"], row["calls"]) for row in self.table("file_calls")],
            [
                ("mkdir", outer, 1),
                ("mkdir", inner, 1),
                ("stat", inner, 3),
                ("fopen", inner, 1),
                ("open", inner, 1),
                ("renameat", inner, 1),
                ("rmdir", inner, 1),
            ],
        )

    def test_a_folder_has_the_calls_that_list_it(self):
        (self.folder / "d").mkdir()
        for name in range(3000):
            self.write(f"d/{name}", "")
        self.bytes_of(LISTS)
        rows = self.table("file_calls")
        # With its two dots, and the call that finds the end.
        calls = {"opendir": 1, "readdir": 3003, "fsync": 1, "closedir": 1}
        self.assertEqual({row["name"]: row["calls"] for row in rows}, calls)
        self.assertEqual({row["file"] for row in rows}, {f"{self.folder}/d/"})
        self.assertLess(len(self.sound_trace(self.output).named("readdir")), 300)

    def test_a_librarys_own_function_of_such_a_name_is_left_alone(self):
        self.write("list.c", "long link(long a, long b, long c, long d) { return a + b + c + d; }")
        self.call("gcc", "-shared", "-fPIC", "list.c", "-o", "liblist.so")
        source = "long link(long, long, long, long);\nint main(void) { return link(8, 1, 2, 3) != 14; }"
        self.assertEqual(self.bytes_of(source, "-Wl,--no-as-needed", self.folder / "liblist.so"), [])

    def test_a_pipe_is_not_taken_for_the_file_that_had_its_descriptor(self):
        self.assertEqual(self.bytes_of(CLOSES_UNSEEN), [(0, 6)])

    def test_calls_by_path(self):
        self.build()
        self.record("./files")
        rows = {row["path"]: row for row in self.table("file_calls")}
        for path, calls, amount in (
            ("write_plainly => write", 5, 5000),
            ("read_through_copy => read", 3, 5030),
            ("write_stream => fputc", 100_000, 100_000),
        ):
            row = rows["main => " + path]
            self.assertEqual((row["calls"], row["bytes_read"] + row["bytes_written"]), (calls, amount))
        self.assertRegex(
            self.call("gpuprof", "report", self.output, "--all").stdout, r"5\.03 kB +5\.10? kB .*/plain\.bin"
        )

    def test_samples_give_close_calls_their_own_paths_and_a_recursive_writer_a_small_trace(self):
        self.call("gcc", "-O1", self.write("places.c", PLACES))
        self.output = self.folder / "run"
        self.call("gpuprof", "run", "--output", self.output, "./a.out")
        rows = self.table("file_calls")
        calls = {row["path"]: row["calls"] for row in rows}
        for name in "putc", "fwrite":
            self.assertEqual(calls[f"main => key => put => {name}"], 100_000)
            self.assertEqual(calls[f"main => value => put => {name}"], 200_000)
        self.assertEqual(sum(row["bytes_written"] for row in rows), 3 * (300_000 + 2**20 + 5000 * 72))
        below = Counter()
        for row in rows:
            if row["name"] == "putc":
                below[row["path"].removeprefix("main => ").split(" => ")[0]] += row["calls"]
        # No call is under a function that did not make it, and few are too high up.
        for caller, made in ("book", 2**20), ("heading", 5000 * 8), ("body", 5000 * 64):
            self.assertLessEqual(below[caller], made)
        self.assertGreater(below["book"], 2**19)
        self.assertEqual(set(below) - {"heading", "body"}, {"key", "value", "book", "(several paths)"})
        self.assertLess(sum(file.stat().st_size for file in self.output.rglob("*.evt")), 20 * 2**20)

    def test_calls_between_hooks_keep_their_paths_however_many_there_are(self):
        self.call(
            "gpucc",
            "gcc",
            "-O1",
            self.write("places.c", PLACES.replace("tree(20)", "tree(16)").replace("000;", "0;")),
        )
        self.output = self.folder / "run"
        self.call("./a.out", GPUPROF_OUTPUT=self.output, GPUPROF_STACKS=1000, GPUPROF_THROTTLE="off")
        calls = {row["path"]: row["calls"] for row in self.table("file_calls")}
        for name in "putc", "fwrite":
            self.assertEqual(calls[f"main => book => {'tree => ' * 17}put => {name}"], 2**16)

    def test_also_under_a_deep_stack_of_python(self):
        self.output = self.folder / "run"
        self.call("gpuprof", "run", "--output", self.output, sys.executable, self.write("w.py", DEEP_PYTHON))
        calls = Counter()
        for row in self.table("file_calls"):
            if row["name"] == "pwrite":
                calls["=> key" in row["path"]] += row["calls"]
        self.assertEqual(calls, {True: 30_000, False: 60_000})

    def test_the_trace_has_otf2s_own_records(self):
        self.build()
        trace = self.record("./files")
        moved = Counter()
        begun, ended = (trace.events(kind) for kind in ("IoOperationBegin", "IoOperationComplete"))
        for (_, begin), (_, end) in zip(begun, ended, strict=True):
            moved[begin.handle.file.name, begin.mode] += end.bytes_result
        modes = otf2.IoOperationMode.READ, otf2.IoOperationMode.WRITE
        self.assertEqual(
            {name: tuple(moved[str(self.folder / name), mode] for mode in modes) for name in BYTES}, BYTES
        )
        self.assertLess(len(trace.visits), 20_000)

    def plug_in(self, *flags, name="libp.so"):
        (self.folder / "plugins").mkdir(exist_ok=True)
        self.call(
            "gcc",
            "-O2",
            "-shared",
            "-fPIC",
            "-Dmain=run",
            *flags,
            PROGRAMS / "files.c",
            "-o",
            f"plugins/{name}",
        )

    def host(self, body):
        self.write(
            "host.c",
            f"#include <dlfcn.h>\n#include <sys/wait.h>\n#include <unistd.h>\nint main() {{ {body} }}",
        )
        self.call(
            "gpucc", "gcc", "host.c", "-ldl", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins", "-o", "host"
        )

    def test_a_library_that_is_loaded_later_by_its_callers_own_search_path(self):
        self.write("start.c", "int run(); __attribute__((constructor)) static void start() { run(); }")
        for flags, body in (
            ([], CALL),
            (["-Wl,-z,norelro"], CALL),
            ([], "if (fork() != 0) return wait(0) < 0;" + CALL),
            (["start.c"], LOAD + ";"),
        ):
            self.plug_in(*flags)
            self.host(body)
            for launcher in (), ("gpuprof", "run", "--"):
                with self.subTest(flags=flags, body=body, launcher=launcher):
                    self.record(*launcher, "./host")
                    self.assert_bytes()

    @unittest.skipUnless(platform.machine() == "x86_64", "only there is dlsym watched")
    def test_a_library_without_start_up_code_is_watched_from_a_dlsym_or_is_a_gap(self):
        self.host(CALL)
        self.plug_in("-nostartfiles")
        self.record("./host")
        self.assert_bytes()
        self.plug_in("-nostartfiles", "-Wl,-z,norelro")
        self.assertIn("file I/O is missing: 1", self.record("./host", gaps=True).gaps)
        self.record("./host", GPUPROF_WITHOUT="files")
        self.host("if (fork() != 0) return wait(0) < 0;" + CALL)
        self.assertIn("file I/O is missing: 1", self.record("./host", gaps=True).gaps)

    def test_a_library_whose_name_begins_like_a_tools_is_the_programs(self):
        for name in ("libmpi_solver.so", "libopen-mesh.so", "mca_input.so", "libpapilio.so"):
            with self.subTest(name):
                self.plug_in(name=name)
                self.host(CALL.replace("libp.so", name))
                self.record("./host")
                self.assert_bytes()

    def test_a_profile_has_the_same(self):
        self.build()
        self.profile("./files")
        self.assert_bytes()

    def test_it_can_be_left_out(self):
        self.build()
        trace = self.record("./files", GPUPROF_WITHOUT=" Files ,fils")
        self.assertEqual(trace.named("open"), [])
        self.assertIn("ignoring fils", self.result.stderr)


main()

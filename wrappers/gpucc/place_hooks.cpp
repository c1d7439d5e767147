// GCC runs this on its assembly: in place on a file, or from a pipe to a pipe. See assembly_hooks.hpp.

#include <fcntl.h>
#include <unistd.h>

#include "common/file.hpp"
#include "common/message.hpp"
#include "gpucc/assembly_hooks.hpp"

int main(int argc, char** argv) {
  using namespace gpuprof;
  try {
    const bool counts_for_gprof = argc > 1 && std::string_view(argv[1]) == "-pg";
    const char* const path = argv[counts_for_gprof ? 2 : 1];
    const File input = path != nullptr ? File(path, O_RDONLY) : File(STDIN_FILENO, "standard input");
    const std::string text = gpucc::with_hooks(read_to_end(input.descriptor()), counts_for_gprof);
    const File output =
        path != nullptr ? File(path, O_WRONLY | O_TRUNC) : File(STDOUT_FILENO, "standard output");
    output.append(std::as_bytes(std::span(text)));
    return 0;
  } catch (const std::exception& error) {
    tell_user(error.what(), "gpucc");
    return 1;
  }
}

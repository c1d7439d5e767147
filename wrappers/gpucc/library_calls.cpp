#include "gpucc/library_calls.hpp"

#include <memory>
#include <stdexcept>

#include "gpucc/stubs.hpp"
#include "gpucc/words.hpp"
#include "trace/symbols/jumps.hpp"

namespace gpuprof::gpucc {
namespace {

// Those that can take long. None has more than six arguments.
constexpr std::string_view kSlowFunctions =
    "sleep usleep nanosleep clock_nanosleep pause sched_yield sigwait sigsuspend wait waitpid system pclose "
    "select poll ppoll epoll_wait accept connect recv recvfrom recvmsg send sendto sendmsg flock "
    "pthread_join pthread_barrier_wait pthread_cond_wait pthread_cond_timedwait pthread_mutex_lock "
    "pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_spin_lock sem_wait sem_timedwait "
    "_ZNSt6thread4joinEv "
    "read write pread pwrite pread64 pwrite64 readv writev fread fwrite fflush fclose close fsync fdatasync "
    "sync msync munmap memcpy memmove memset memcmp __memcpy_chk __memmove_chk __memset_chk calloc realloc "
    "qsort GOMP_parallel GOMP_barrier GOMP_taskwait __kmpc_barrier "
    "cufftExec* cufftXtExec* curandGenerate* cublasSetVector cublasGetVector ncclGroupEnd cublasSscal* "
    "cublasDscal* cublasScopy* cublasDcopy* cublasSswap* cublasDswap* cublasSnrm2* cublasDnrm2* cublasSasum* "
    "cublasDasum* cublasIsamax* cublasIdamax* "
    "fftw_execute* fftwf_execute* H5Dread H5Dwrite H5Fflush H5Fclose "
    "cblas_saxpy cblas_daxpy cblas_scopy cblas_dcopy cblas_sscal cblas_dscal cblas_sdot cblas_ddot "
    "cblas_snrm2 cblas_dnrm2 saxpy_ daxpy_ scopy_ dcopy_ sscal_ dscal_ sdot_ ddot_ snrm2_ dnrm2_";

void rewrite_object(ElfFile& file, Stubs& stubs) {
  const std::optional<uint32_t> exit = file.symbol_named(name_of(Stub::exit));
  for (uint32_t section = 0; section < file.sections().size(); ++section) {
    if ((file.sections()[section].sh_flags & SHF_EXECINSTR) == 0) continue;
    for (const auto& [address, relocation] : file.relocations(section)) {
      const Place call{section, address - 1};
      if (relocation.symbol != exit || !file.bytes_from(call).starts_with(kCallOpcode)) continue;
      const Place jump = call + kCallBytes;
      const std::string_view code = file.bytes_from(jump);
      const size_t opcode = code.starts_with('\xe9') ? 1 : code.starts_with("\xff\x25") ? 2 : 0;
      const std::optional<Relocation> target = opcode != 0 ? file.relocation_at(jump + opcode) : std::nullopt;
      if (!target) continue;
      const ElfSymbol& callee = file.symbols()[target->symbol];
      if (callee.place.section == SHN_UNDEF && listed(kSlowFunctions, callee.name))
        stubs.write_call(call, Stub::last_call);
    }
  }
}

void rewrite_linked_file(ElfFile& file, Stubs& stubs) {
  // libelf only reads it.
  char* const image = const_cast<char*>(file.bytes().data());
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(
      elf_version(EV_CURRENT) != EV_NONE ? elf_memory(image, file.bytes().size()) : nullptr, elf_end);
  if (elf == nullptr) throw std::runtime_error(elf_errmsg(-1));
  const trace::Jumps jumps(elf.get());
  for (uint32_t section = 0; section < file.sections().size(); ++section) {
    if ((file.sections()[section].sh_flags & SHF_EXECINSTR) == 0) continue;
    const Place start{section, file.sections()[section].sh_addr};
    const std::string_view code = file.bytes_from(start);
    for (size_t offset = code.find(kCallOpcode); offset < code.size() && offset + kCallBytes < code.size();
         offset = code.find(kCallOpcode, offset + 1)) {
      const Place call = start + offset;
      const uint64_t next = call.address + kCallBytes;
      if (next + file.value_at<int32_t>(call + 1) != stubs.address_of(Stub::exit)) continue;
      const std::optional<trace::Jumps::Target> target = jumps.target_of(next);
      if (target && target->address == 0 && listed(kSlowFunctions, target->import))
        stubs.write_call(call, Stub::last_call);
    }
  }
}

}  // namespace

void wait_for_library_calls(ElfFile& file) {
  Stubs stubs(file);
  if (stubs.are_there()) (file.is_object() ? rewrite_object : rewrite_linked_file)(file, stubs);
}

}  // namespace gpuprof::gpucc

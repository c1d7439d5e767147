// Host programs that describe themselves, or that use threads and libraries: annotated SCENARIO [WORD...].

#include <dlfcn.h>
#include <gpuprof.h>
#include <nvtx3/nvToolsExt.h>
#include <papi.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <string>
#include <thread>

#define OUTLINED [[gnu::noinline]]

thread_local volatile long sink;
char** words;

OUTLINED void leaf() { sink = sink + 1; }

OUTLINED void regions() {
  gpuprof_metadata("mesh", "coarse");
  gpuprof_metadata("mesh", "fine <2>");
  for (int step = 0; step < 3; ++step) {
    const gpuprof::Phase phase("step");
    gpuprof_region_begin(std::string("solve").c_str());
    leaf();
    gpuprof_region_end("solve");
    gpuprof_counter("residual", 0.5 / (1 << step));
  }
  gpuprof_region_end("never begun");
}

OUTLINED void begin_wrapper(const char* name) { gpuprof_region_begin(name); }
OUTLINED void end_wrapper(const char* name) { gpuprof_region_end(name); }

OUTLINED void wrapped() {
  for (int i = 0; i < 100; ++i) {
    begin_wrapper("wrapped");
    leaf();
    end_wrapper("wrapped");
  }
}

OUTLINED void begins_and_works() {
  gpuprof_region_begin("crossing");
  leaf();
}

OUTLINED void ends_and_works() {
  gpuprof_region_end("crossing");
  leaf();
}

OUTLINED void crossing() {
  begins_and_works();
  leaf();
  ends_and_works();
}

OUTLINED void nvtx() {
  nvtxNameOsThreadA(syscall(SYS_gettid), "named thread");
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t registered{};
  registered.version = NVTX_VERSION;
  registered.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  registered.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  registered.message.registered = nvtxDomainRegisterStringA(domain, "registered");

  std::printf("%d ", nvtxRangePushA("outer"));
  std::printf("%d ", nvtxRangePushW(L"w\u00efde \u20ac"));
  std::printf("%d ", nvtxDomainRangePushEx(domain, &registered));
  nvtxMarkA("mark");
  std::printf("%d ", nvtxRangePop());
  std::printf("%d ", nvtxDomainRangePop(domain));
  std::printf("%d ", nvtxRangePop());
  std::printf("%d\n", static_cast<int>(nvtxRangePop() < 0));

  const nvtxRangeId_t first = nvtxRangeStartA("across threads");
  const nvtxRangeId_t second = nvtxRangeStartA("overlapping");
  std::thread([=] { nvtxRangeEnd(first); }).join();
  nvtxRangeEnd(second);
  nvtxRangeStartA("never ended");
}

OUTLINED void resumes() {
  leaf();
  gpuprof_resume();
  leaf();
}

OUTLINED void pauses() {
  leaf();
  gpuprof_region_begin("ended in the pause");
  gpuprof_pause();
  gpuprof_pause();
  gpuprof_region_end("ended in the pause");
  gpuprof_region_begin("begun in the pause");
  std::thread(leaf).join();
  usleep(20'000);
  resumes();
  gpuprof_region_end("begun in the pause");
  leaf();
}

OUTLINED void tick() { usleep(10'000); }

OUTLINED void ticks() {
  for (int i = 0; i < 100; ++i) tick();
}

OUTLINED void openmp() {
#pragma omp parallel num_threads(3)
  leaf();
  std::thread(leaf).join();
}

// Each word is a library with a function of the same name. The loader gives them all one address.
OUTLINED void plugins() {
  for (char** word = words; *word != nullptr; ++word) {
    void* library = dlopen((std::string("./") + *word + ".so").c_str(), RTLD_NOW);
    reinterpret_cast<void (*)()>(dlsym(library, *word))();
    dlclose(library);
  }
}

OUTLINED void touch_pages() {
  constexpr size_t kPages = 1000;
  const auto page = static_cast<size_t>(getpagesize());
  void* memory = mmap(nullptr, kPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, kPages * page, MADV_NOHUGEPAGE);
  for (size_t i = 0; i < kPages; ++i) static_cast<volatile char*>(memory)[i * page] = 1;
}

OUTLINED void faults() {
  int set = PAPI_NULL;
  long long count = 0;
  PAPI_library_init(PAPI_VER_CURRENT);
  PAPI_create_eventset(&set);
  const bool counts = PAPI_add_named_event(set, "perf::PAGE-FAULTS") == PAPI_OK && PAPI_start(set) == PAPI_OK;
  touch_pages();
  if (counts && PAPI_stop(set, &count) == PAPI_OK) std::printf("%lld\n", count);
  PAPI_shutdown();
  touch_pages();
  std::thread(touch_pages).join();
}

OUTLINED void forked_faults() {
  if (fork() == 0) {
    touch_pages();
    std::thread(touch_pages).join();
    _exit(0);
  }
  wait(nullptr);
  touch_pages();
}

OUTLINED void many_names() {
  for (int i = 0; i < 100'010; ++i) nvtxMarkA(std::to_string(i).c_str());
}

int main(int /*argc*/, char** argv) {
  words = argv + 2;
  const std::map<std::string, void (*)()> scenarios = {{"regions", regions},
                                                       {"wrapped", wrapped},
                                                       {"crossing", crossing},
                                                       {"nvtx", nvtx},
                                                       {"pauses", pauses},
                                                       {"ticks", ticks},
                                                       {"openmp", openmp},
                                                       {"plugins", plugins},
                                                       {"faults", faults},
                                                       {"many_names", many_names},
                                                       {"forked_faults", forked_faults}};
  scenarios.at(argv[1])();
}

// CUPTI serves one client in a process. This lets a second, such as the program's own profiler, work beside
// us.
#pragma once

namespace gpuprof::cuda {

// From now on the calls by which another client would take CUPTI over come to us, and we serve it from our
// own subscription and buffers. `on_earlier_client` is called if one turns out to have registered its buffers
// before, as CUPTI does not tell whose we have replaced. Throws Error.
void share_cupti(void (*on_earlier_client)());

}  // namespace gpuprof::cuda

// Preloaded, it answers the first request for a GPU's counters as the driver does while another process has
// them.

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int descriptor, unsigned long request, uint32_t* words) {
  static int has_refused;
  if ((uint32_t)request == 0xc020462a && words[2] == 0xb0cc0103 && has_refused++ == 0) {
    words[7] = 0x63;
    return 0;
  }
  return (int)syscall(SYS_ioctl, descriptor, request, words);
}

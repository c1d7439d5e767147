// Coroutine libraries, proxies and user-space network stacks stand in for these functions, and know only
// what their own programs ask of them. The libraries that enter a program are linked with --wrap for each, so
// that gpuprof's calls go straight to the kernel.

#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker chose these names.
#pragma GCC visibility push(hidden)
extern "C" {

int __wrap_fcntl(int descriptor, int command, long argument) {
  return static_cast<int>(syscall(SYS_fcntl, descriptor, command, argument));
}
int __wrap_socket(int domain, int type, int protocol) {
  return static_cast<int>(syscall(SYS_socket, domain, type, protocol));
}
int __wrap_socketpair(int domain, int type, int protocol, int* ends) {
  return static_cast<int>(syscall(SYS_socketpair, domain, type, protocol, ends));
}
int __wrap_connect(int socket, const void* address, unsigned bytes) {
  return static_cast<int>(syscall(SYS_connect, socket, address, bytes));
}
int __wrap_shutdown(int socket, int how) { return static_cast<int>(syscall(SYS_shutdown, socket, how)); }
int __wrap_setsockopt(int socket, int level, int name, const void* value, unsigned bytes) {
  return static_cast<int>(syscall(SYS_setsockopt, socket, level, name, value, bytes));
}
int __wrap_getsockopt(int socket, int level, int name, void* value, unsigned* bytes) {
  return static_cast<int>(syscall(SYS_getsockopt, socket, level, name, value, bytes));
}
long __wrap_send(int socket, const void* data, size_t bytes, int flags) {
  return syscall(SYS_sendto, socket, data, bytes, flags, nullptr, 0);
}
long __wrap_recv(int socket, void* data, size_t bytes, int flags) {
  return syscall(SYS_recvfrom, socket, data, bytes, flags, nullptr, nullptr);
}
long __wrap_sendmsg(int socket, const void* message, int flags) {
  return syscall(SYS_sendmsg, socket, message, flags);
}
long __wrap_recvmsg(int socket, void* message, int flags) {
  return syscall(SYS_recvmsg, socket, message, flags);
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

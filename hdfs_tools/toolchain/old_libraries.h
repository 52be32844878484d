// This header is included before each C++ source, so that what GCC 12 builds also loads with glibc
// 2.28 and GCC 8's libraries, as on a cluster's older nodes.
#ifdef __cplusplus

// glibc 2.32 has this flag, by which `shared_ptr` may skip its atomic operations.
#define _SYS_SINGLE_THREADED_H
static const char __libc_single_threaded = 0;

#include <new>

namespace std {
__attribute__((weak, noreturn, visibility("hidden"))) void __throw_bad_array_new_length() {
  throw bad_array_new_length();
}
}  // namespace std

#endif

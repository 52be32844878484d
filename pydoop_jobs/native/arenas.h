// Python maps and unmaps its small objects' memory 1 MiB at a time, too little for a large page.
#pragma once

#include <sys/mman.h>

#include <cstdlib>

#include "python.h"

namespace arenas {

constexpr size_t ARENA = 1 << 20, LARGE_PAGE = 2 * ARENA;
inline PyObjectArenaAllocator original;
inline void* spare;  // Each spare arena starts with the next one's address.

inline void give_back(void* context, void* arena, size_t size) {
  if (size != ARENA) return original.free(context, arena, size);
  *static_cast<void**>(arena) = spare;
  spare = arena;
}

inline void* take(void* context, size_t size) {
  if (size != ARENA) return original.alloc(context, size);
  if (void* arena = spare) {
    spare = *static_cast<void**>(arena);
    return arena;
  }
  char* page = static_cast<char*>(std::aligned_alloc(LARGE_PAGE, LARGE_PAGE));
  if (page) {
    madvise(page, LARGE_PAGE, MADV_HUGEPAGE);
    give_back(context, page + ARENA, ARENA);
  }
  return page;
}

inline Object use_large_pages(Arguments) {
  if (!original.alloc) {
    PyObject_GetArenaAllocator(&original);
    PyObjectArenaAllocator ours{original.ctx, take, give_back};
    PyObject_SetArenaAllocator(&ours);
  }
  return share(Py_None);
}

}  // namespace arenas

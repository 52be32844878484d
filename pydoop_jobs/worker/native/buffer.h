// A growing buffer of bytes, and a reader for such bytes.
//
// Numbers are written with seven bits a byte, the lowest first.
#pragma once

#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "python.h"

// A growing string of bytes. It keeps spare room after them, so that 16 bytes can always be read or
// written at once.
class Buffer {
 public:
  static constexpr size_t SLACK = 32;
  char* data = nullptr;
  size_t size = 0;
  size_t capacity = 0;  // 0 also while the bytes belong to an `Arena`.

  Buffer() = default;
  Buffer(Buffer&& other) noexcept
      : data(std::exchange(other.data, nullptr)),
        size(std::exchange(other.size, 0)),
        capacity(std::exchange(other.capacity, 0)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data, other.data);
    std::swap(size, other.size);
    std::swap(capacity, other.capacity);
    return *this;
  }
  ~Buffer() {
    if (capacity) std::free(data);
  }

  // Returns where the next bytes go. The caller writes at most `wanted` there, and adds to `size`.
  char* room(size_t wanted) {
    if (size + wanted + SLACK > capacity) grow(wanted);
    return data + size;
  }

  void put(char byte) {
    *room(1) = byte;
    size++;
  }

  void put(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(room(bytes.size()), bytes.data(), bytes.size());
    size += bytes.size();
  }

  void put_number(uint64_t number) {
    char* out = room(10);
    for (; number > 127; number >>= 7) *out++ = number | 128;
    *out++ = number;
    size = out - data;
  }

  void put_sized(std::string_view bytes) {
    put_number(bytes.size());
    put(bytes);
  }

  // Writes four bytes, as Java writes an int.
  void put_big_endian(uint32_t number) {
    uint32_t swapped = __builtin_bswap32(number);
    put({reinterpret_cast<char*>(&swapped), sizeof swapped});
  }

  std::string_view from(size_t start) const { return {data + start, size - start}; }
  std::string_view all() const { return from(0); }

 private:
  // Below this size, frequent moves cost more than spare room does.
  static constexpr size_t SMALL = 1 << 10;

  __attribute__((noinline)) void grow(size_t wanted) {
    size_t larger = size + (size < SMALL ? size : size / 2) + wanted + SLACK;
    char* moved = static_cast<char*>(std::realloc(capacity ? data : nullptr, larger));
    if (!moved) throw std::bad_alloc();
    if (!capacity) std::copy_n(data, size, moved);
    data = moved;
    capacity = larger;
  }
};

// Holds many small strings of bytes, and frees them all at once, which is far quicker.
class Arena {
 public:
  static constexpr size_t LARGEST_STRING = 4 << 10;

  // Gives an empty buffer a copy of some bytes. The buffer moves out of the arena if it grows.
  void lend(Buffer& empty, std::string_view bytes) {
    if (pages.empty() || used + bytes.size() > PAGE) {
      pages.emplace_back(new char[PAGE]);
      used = 0;
    }
    empty.data = pages.back().get() + used;
    empty.size = bytes.copy(empty.data, bytes.size());
    used += bytes.size();
  }

 private:
  static constexpr size_t PAGE = 64 << 10;
  std::vector<std::unique_ptr<char[]>> pages;
  size_t used = 0;
};

// Reads numbers and strings from the front of some bytes, and checks that they are not damaged.
class ByteReader {
 public:
  std::string_view rest;

  explicit ByteReader(std::string_view bytes = {}) : rest(bytes) {}

  static void require_whole(bool condition) {
    require(condition, PyExc_ValueError, "the stored pairs are damaged");
  }

  std::string_view take(size_t size) {
    require_whole(size <= rest.size());
    std::string_view taken(rest.data(), size);
    rest.remove_prefix(size);
    return taken;
  }

  uint8_t byte() { return take(1)[0]; }

  uint64_t number() {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      uint8_t next = byte();
      number |= uint64_t(next & 127) << (shift & 63);
      if (next < 128) return number;
    }
  }

  std::string_view sized() { return take(number()); }

  uint32_t big_endian() {
    uint32_t swapped;
    std::memcpy(&swapped, take(sizeof swapped).data(), sizeof swapped);
    return __builtin_bswap32(swapped);
  }
};

// One key's values, packed. Neighbouring values are often equal, or differ only in their last
// bytes.
//
// A list is a series of steps. A step's first byte is REPEAT, with a number of further copies of
// the last short value; or LONG_VALUE, with a length and a value; or else how many bytes a short
// value shares with the one before it, times 16, plus how many follow.
#pragma once

#include "coding.h"

constexpr size_t LONGEST_SHORT_VALUE = 15;
constexpr uint8_t REPEAT = 0x00;
constexpr uint8_t LONG_VALUE = 0x10;

// Writes a list of values. The struct fills one line of the processor's cache. While the list is
// one short value and its copies, as most lists are, it has no steps and allocates no memory.
struct alignas(64) ValueList {
  using Short = unsigned __int128;  // A short value, with its length in the last byte.

  Short last = 0;
  uint64_t repeats = 0;
  uint64_t count = 0;
  Buffer steps;

  // Adds an encoded value, after which 16 bytes must be readable. Returns the memory that it took.
  size_t add(std::string_view padded) {
    count++;
    Short value = padded.size() > LONGEST_SHORT_VALUE ? 0 : as_short(padded);
    if (value && value == last) {
      repeats++;
      return 0;
    }
    if (value && count == 1) {
      last = value;
      return 0;
    }
    size_t before = steps.capacity;
    end_run(steps);
    if (value) {
      put_short(padded, value ^ last);
    } else {
      put_long(steps, padded);
    }
    last = value;
    return steps.capacity - before;
  }

  static void put_long(Buffer& out, std::string_view value) {
    out.put(LONG_VALUE);
    out.put_sized(value);
  }

  // Adds more copies of the last value, which must be short.
  void repeat(uint64_t times) {
    repeats += times;
    count += times;
  }

  // Returns the bytes of the whole list, which may be written in `spare`.
  std::string_view finished(Buffer& spare) {
    spare.size = 0;
    Buffer& out = steps.size ? steps : spare;
    end_run(out);
    return out.all();
  }

  void clear() {
    last = 0;
    repeats = 0;
    count = 0;
    steps.size = 0;
  }

 private:
  static Short as_short(std::string_view padded) {
    Short bytes;
    std::memcpy(&bytes, padded.data(), sizeof bytes);
    Short mask = (Short(1) << 8 * padded.size()) - 1;
    return (bytes & mask) | Short(padded.size()) << 120;
  }

  void put_short(std::string_view padded, Short differing) {
    uint64_t low = differing;
    size_t equal_bits = low ? __builtin_ctzll(low) : 64 + __builtin_ctzll(differing >> 64);
    size_t shared = std::min(equal_bits / 8, padded.size() - 1);
    char* out = steps.room(0);
    *out = shared << 4 | (padded.size() - shared);
    std::memcpy(out + 1, padded.data() + shared, sizeof(Short));
    steps.size += 1 + padded.size() - shared;
  }

  void end_run(Buffer& out) {
    if (last && !out.size) {
      size_t size = last >> 120;
      out.put(size);
      out.put({reinterpret_cast<char*>(&last), size});
    }
    if (!repeats) return;
    out.put(REPEAT);
    out.put_number(std::exchange(repeats, 0));
  }
};

// Reads a list of values, and decodes each only when it is asked for.
class ValueReader {
 public:
  void start(std::string_view list) {
    steps = ByteReader(list);
    copies = 0;
    shared.reset();
  }

  // Moves to the next run of equal values. Returns false at the end of the list.
  bool next_run() {
    if (steps.rest.empty()) return false;
    shared.reset();
    copies = 1;
    uint8_t step = steps.byte();
    if (step == LONG_VALUE) {
      encoded = steps.sized();
      return true;
    }
    std::string_view changed = steps.take(step & 15);
    std::copy(changed.begin(), changed.end(), last + (step >> 4));
    encoded = {last, (step >> 4) + changed.size()};
    if (!steps.rest.empty() && steps.rest[0] == REPEAT) {
      steps.byte();
      copies += steps.number();
    }
    return true;
  }

  // Returns the next value, or null at the end of the list.
  Object next(Loads loads) {
    if (!copies && !next_run()) return nullptr;
    copies--;
    if (shared) return share(shared.get());
    Object value = Decoder(encoded).read(loads);
    if (copies && !std::strchr(MAY_BE_CHANGED, encoded[0])) shared = share(value.get());
    return value;
  }

  std::string_view encoded;  // The value of the current run.
  uint64_t copies = 0;       // How many copies of that value are left.

 private:
  // The tags of values that a job could change.
  static constexpr const char* MAY_BE_CHANGED = "([{PR";
  ByteReader steps;
  char last[32] = {};
  Object shared;
};

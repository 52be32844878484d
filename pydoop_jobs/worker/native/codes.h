// Sorts codes, which are strings of bytes such as keys.h makes.
#pragma once

#include <vector>

#include "buffer.h"

// Stores many codes, one after the other.
class Codes {
 public:
  // One code to sort. It holds 16 bytes of the code, so that most comparisons read nothing else.
  struct Entry {
    uint64_t first;
    uint64_t second;
    uint32_t reducer;
    uint32_t number;
  };

  Buffer bytes;
  std::vector<size_t> ends{0};

  std::string_view operator[](size_t number) const {
    return {bytes.data + ends[number], ends[number + 1] - ends[number]};
  }

  void clear() {
    bytes.size = 0;
    ends.resize(1);
  }

  // Returns the entry of the code that has just been written.
  Entry end_code() {
    Entry entry{0, 0, 0, uint32_t(ends.size() - 1)};
    ends.push_back(bytes.size);
    load(entry, 0);
    return entry;
  }

  // Sorts entries by their codes, and equal codes by their numbers. The entries hold the bytes from
  // `depth` on, and the bytes before that are equal in all of them.
  void sort(Entry* start, Entry* end, size_t depth = 0) const {
    auto by_code = [this](const Entry& one, const Entry& other) {
      if (held(one) != held(other)) return held(one) < held(other);
      int by_rest = (*this)[one.number].compare((*this)[other.number]);
      return by_rest ? by_rest < 0 : one.number < other.number;
    };
    if (std::is_sorted(start, end, by_code)) return;
    if (end - start < FEW || depth >= DEEPEST) return std::sort(start, end, by_code);
    std::sort(start, end,
              [](const Entry& one, const Entry& other) { return held(one) < held(other); });
    for (Entry* tie_end; start < end; start = tie_end) {
      tie_end = std::find_if(start, end, [&](Entry& each) { return held(each) != held(*start); });
      if (tie_end - start == 1) continue;
      for (Entry* each = start; each < tie_end; each++) load(*each, depth + HELD);
      sort(start, tie_end, depth + HELD);
    }
  }

 private:
  static constexpr size_t HELD = 16;
  static constexpr size_t DEEPEST = 4 * HELD;
  static constexpr ptrdiff_t FEW = 8;

  static unsigned __int128 held(const Entry& entry) {
    return static_cast<unsigned __int128>(entry.first) << 64 | entry.second;
  }

  // Loads the code's 16 bytes from `depth` on into its entry. A shorter code is filled with zeros.
  void load(Entry& entry, size_t depth) const {
    uint64_t words[2] = {};
    std::string_view code = (*this)[entry.number];
    if (depth < code.size()) code.copy(reinterpret_cast<char*>(words), HELD, depth);
    entry.first = __builtin_bswap64(words[0]);
    entry.second = __builtin_bswap64(words[1]);
  }
};

// Numbers distinct words in the order in which they are met.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
constexpr size_t PADDING = 16;  // Text is read this many bytes at a time.

// Starts to fetch some memory into the processor's cache.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  // Without this, GCC treats a function that only prefetches as useless, and drops its calls.
  asm volatile("");
}

// A word with its lookup code. A short word is its own code, so finding it reads no letters. A long
// word's code is a hash.
struct Word {
  static constexpr size_t LONGEST_SHORT = 11;
  std::string_view text;
  uint64_t low;
  uint32_t high;  // Never 0.

  // `PADDING` bytes must be readable from the start of the text.
  explicit Word(std::string_view padded) : text(padded) {
    constexpr unsigned __int128 one = 1;
    unsigned __int128 code;
    if (text.size() <= LONGEST_SHORT) {
      std::memcpy(&code, text.data(), sizeof code);
      code &= (one << 8 * text.size()) - 1;  // This masks out the bytes after the word.
      code |= (one + text.size()) << 8 * LONGEST_SHORT;
    } else {
      code = std::hash<std::string_view>()(text) | one << 95;
    }
    low = code;
    high = code >> 64;
  }

  // Makes a word from text that has no padding, by copying the text into `store`.
  static Word copied(std::string_view text, std::string& store) {
    store.assign(text).append(PADDING, ' ');
    return Word({store.data(), text.size()});
  }
};

// A hash table with open addressing.
class Vocabulary {
 public:
  size_t size() const { return ends.size() - 1; }
  size_t memory() const {
    return letters.size() + size() * sizeof(size_t) + slots.size() * sizeof(Slot);
  }

  std::string_view operator[](uint32_t number) const {
    return {letters.data() + ends[number], ends[number + 1] - ends[number]};
  }

  // Starts to fetch the word's slot into the processor's cache.
  void expect(const Word& word) const { prefetch(&slots[home(word.low, word.high)]); }

  // Starts to fetch the position of a numbered word into the processor's cache.
  void expect_number(uint32_t number) const { prefetch(&ends[number]); }

  // Returns the number of the word with the same code, which is nearly always this word. It reads
  // no letters.
  std::optional<uint32_t> likely_number(const Word& word) const {
    for (size_t at = home(word.low, word.high); slots[at].high; at = next(at)) {
      if (slots[at].low == word.low) return slots[at].number;
    }
    return {};
  }

  std::optional<uint32_t> find(const Word& word) const {
    const Slot& slot = slots[place(word)];
    return slot.high ? std::optional(slot.number) : std::nullopt;
  }

  // Returns the word's number. A new word gets the next number.
  uint32_t number(const Word& word) {
    size_t at = place(word);
    return slots[at].high ? slots[at].number : insert(word, at);
  }

 private:
  struct Slot {
    uint64_t low;
    uint32_t high;
    uint32_t number;
  };

  int bits = 8;
  std::vector<Slot> slots = std::vector<Slot>(1 << bits);
  std::string letters;
  std::vector<size_t> ends{0};

  size_t home(uint64_t low, uint32_t high) const {
    return (low * 0x9E3779B97F4A7C15 + high * 0xC2B2AE3D27D4EB4F) >> (64 - bits);
  }

  size_t next(size_t at) const { return (at + 1) & ((size_t(1) << bits) - 1); }

  // Returns the word's slot, or the free slot that it would get.
  size_t place(const Word& word) const {
    size_t at = home(word.low, word.high);
    for (; slots[at].high; at = next(at)) {
      auto [low, high, number] = slots[at];
      if (low != word.low || high != word.high) continue;
      if (word.text.size() <= Word::LONGEST_SHORT || (*this)[number] == word.text) break;
    }
    return at;
  }

  __attribute__((noinline)) uint32_t insert(const Word& word, size_t at) {
    uint32_t number = size();
    letters += word.text;
    ends.push_back(letters.size());
    slots[at] = {word.low, word.high, number};
    if ((bits < 18 ? 4 : 2) * size() > slots.size()) grow();  // A small table can afford more room.
    return number;
  }

  void grow() {
    std::vector<Slot> old(2 * slots.size());
    old.swap(slots);
    bits++;
    for (const Slot& slot : old) {
      if (!slot.high) continue;
      size_t at = home(slot.low, slot.high);
      while (slots[at].high) at = next(at);
      slots[at] = slot;
    }
  }
};

// How pairs cross Hadoop's shuffle. worker/groups.py explains why, and describes a frame.
//
// A frame's record is a block: some neighbouring groups of one sorted run. It is the sender's
// layouts, the block's origin, and then for each group its key's code, its number of values, its
// key and its list of values. All but the number come after their lengths. The key is empty where
// it is the text in its code.
#pragma once

#include <array>

#include "keys.h"
#include "value_lists.h"

// Packs a run's groups into blocks, and the blocks into frames.
class BlockWriter {
 public:
  Buffer frames;

  BlockWriter(std::string_view origin, size_t block_size, const SentLayouts& layouts)
      : origin(origin), block_size(block_size), layouts(layouts) {}

  // Adds a group. Under `sort_values`, `order` is the code of the group's first value.
  void add(uint32_t reducer, std::string_view code, std::string_view order, std::string_view key,
           ValueList& values) {
    std::string_view list = values.finished(spare);
    // A reducer holds one block of each run at once, so a large group gets a separate block.
    if (reducer != block_reducer || block.size + list.size() > block_size) end_block();
    if (!block.size) start_block(reducer, code, order);
    block.put_sized(code);
    block.put_number(values.count);
    block.put_sized(key);
    block.put_sized(list);
  }

  void end_block() {
    if (!block.size) return;
    Buffer start;
    start.put_sized(bytes_of(layouts.header().get()));
    size_t size = start.size + block.size;
    require(size <= INT32_MAX, PyExc_OverflowError, "one key's values take more than 2 GiB");
    frames.put_big_endian(size);
    frames.put(start.all());
    frames.put(block.all());
    block.size = 0;
  }

  size_t largest_block() const { return block_size; }

 private:
  std::string origin;
  size_t block_size;
  const SentLayouts& layouts;
  Buffer block;
  Buffer spare;
  uint32_t block_reducer = 0;
  uint32_t blocks = 0;

  void start_block(uint32_t reducer, std::string_view code, std::string_view order) {
    block_reducer = reducer;
    Buffer place;
    place.put(origin);
    place.put_big_endian(blocks++);
    frames.put_big_endian(reducer);
    frames.put_big_endian(code.size() + order.size() + place.size);
    frames.put(code);
    frames.put(order);
    frames.put(place.all());
    block.put_sized(place.all());
  }
};

// Reads the groups of one block.
class BlockReader {
 public:
  std::string_view code;
  uint64_t count = 0;

  // `holder` keeps the block's bytes alive. `read_layouts` is Python's `received_layouts`.
  BlockReader(Object holder, std::string_view block, PyObject* pickle_loads, PyObject* read_layouts,
              const ValueOrder& order)
      : holder(std::move(holder)), groups(block), loads{pickle_loads}, order(order) {
    if (std::string_view header = groups.sized(); !header.empty()) {
      layouts = call(read_layouts, to_bytes(header));
      loads.layouts = layouts.get();
    }
    origin = groups.sized();
    ByteReader::require_whole(next_group());
  }

  bool next_group() {
    if (groups.rest.empty()) return false;
    code = groups.sized();
    count = groups.number();
    encoded_key = groups.sized();
    values.start(groups.sized());
    if (order) ByteReader::require_whole(look_ahead());
    return true;
  }

  // Returns the bytes of the groups after the current one.
  size_t unread() const { return groups.rest.size(); }

  Object key() const {
    if (!encoded_key.empty()) return Decoder(encoded_key).read(loads);
    ByteReader::require_whole(code.size() >= 2);
    return ascii_text(code.substr(1, code.size() - 2));
  }

  // Returns the group's next value, or null after its last. This is for values that have no order.
  Object next_value() { return values.next(loads); }

  // Returns the value that `look_ahead` found. This is for `sort_values`.
  Object take_coming() { return std::move(coming); }

  // Decodes the group's next value, which then counts in the reader's order. Returns false if there
  // is none.
  bool look_ahead() {
    coming = values.next(loads);
    coming_code.size = 0;
    if (coming) order.write(coming_code, coming);
    return bool(coming);
  }

  // Compares readers in the order in which Hadoop sorts blocks.
  bool operator<(const BlockReader& other) const {
    if (int by_key = code.compare(other.code)) return by_key < 0;
    if (int by_value = coming_code.all().compare(other.coming_code.all())) return by_value < 0;
    return origin < other.origin;
  }

 private:
  Object holder;
  ByteReader groups;
  Loads loads;
  Object layouts;
  const ValueOrder& order;
  std::string_view origin;
  std::string_view encoded_key;
  ValueReader values;
  Object coming;
  Buffer coming_code;
};

// Returns zlib's CRC-32, by which a key's code picks its reducer.
inline uint32_t crc32(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<uint32_t, 256> sums{};
    for (uint32_t byte = 0; byte < 256; byte++) {
      uint32_t sum = byte;
      for (int bit = 0; bit < 8; bit++) sum = sum & 1 ? sum >> 1 ^ 0xEDB88320 : sum >> 1;
      sums[byte] = sum;
    }
    return sums;
  }();
  uint32_t sum = ~0u;
  for (uint8_t byte : bytes) sum = table[uint8_t(sum ^ byte)] ^ sum >> 8;
  return ~sum;
}

// Turns a collector's groups into a sorted run, in frames for Hadoop.
#pragma once

#include <numeric>

#include "codes.h"
#include "group_table.h"
#include "runs.h"

// The functions that turn a job's keys and values into bytes, and back.
struct Coding {
  Object encode_key;
  bool has_usual_order;  // Whether `encode_key` gives plain keys the codes of keys.h.
  Object dumps;
  Object loads;
  SentLayouts layouts;

  Loads loading() const { return {loads.get(), layouts.by_number()}; }
};

class SortedRun {
 public:
  // The arguments are the number of reducers, the partitioner or None, the run's origin, and the
  // order of a key's values.
  SortedRun(GroupTable groups, std::shared_ptr<Coding> coding, Arguments arguments)
      : groups(std::move(groups)), coding(std::move(coding)), order(arguments.expect(4)[3]) {
    size_t reducers = to_size(arguments[0]);
    size_t bytes = sort_keys(reducers, arguments[1]);
    size_t block = std::clamp(bytes / reducers / BLOCKS_A_RUN, SMALLEST_BLOCK, LARGEST_BLOCK);
    writer.emplace(bytes_of(arguments[2]), block, this->coding->layouts);
  }

  // Returns the next frames, or b"" once all have been returned.
  Object next_frames(Arguments) {
    for (; written < entries.size() && writer->frames.size < MESSAGE; written++) {
      fetch_ahead();
      write(entries[written]);
    }
    writer->end_block();
    Object frames = to_bytes(writer->frames.all());
    writer->frames.size = 0;
    return frames;
  }

 private:
  // A reducer holds one block of each run. There may be many small runs, so they get small blocks.
  static constexpr size_t BLOCKS_A_RUN = 64;
  static constexpr size_t SMALLEST_BLOCK = 1 << 10;
  static constexpr size_t LARGEST_BLOCK = 64 << 10;
  static constexpr size_t GROUP_BYTES = 8;  // The fewest bytes that a group takes in a block.
  static constexpr size_t MESSAGE = 256 << 10;

  using Entry = Codes::Entry;

  GroupTable groups;
  std::shared_ptr<Coding> coding;
  ValueOrder order;
  Codes codes;
  std::vector<Entry> entries;
  std::optional<BlockWriter> writer;
  size_t written = 0;
  Buffer key;
  Buffer spare;
  // The codes of one key's values under `sort_values`. The memory is reused for the next key.
  Codes value_codes;
  Codes encoded;
  std::vector<Entry> sorted;
  std::vector<uint64_t> copies;

  bool is_named(size_t group) const { return group < groups.lists.size(); }

  bool is_text(size_t group) const {
    return is_named(group) && groups.names[group].substr(0, 1) != std::string_view(&NOT_TEXT, 1);
  }

  Object key_object(size_t group) {
    if (!is_named(group)) return share(groups.others[group - groups.lists.size()].key.get());
    std::string_view name = groups.names[group];
    return is_text(group) ? to_text(name) : Decoder(name.substr(1)).read(coding->loading());
  }

  // Sorts the groups by reducer and key, and returns roughly the size of the run.
  size_t sort_keys(size_t reducers, PyObject* partition) {
    size_t bytes = 0;
    entries.reserve(groups.size());
    for (size_t group = 0; group < groups.size(); group++) {
      write_code(group);
      Entry entry = codes.end_code();
      if (partition != Py_None) {
        entry.reducer = to_size(call(partition, key_object(group)).get());
      } else if (reducers > 1) {
        entry.reducer = crc32(codes[group]) % reducers;
      }
      entries.push_back(entry);
      bytes += std::max(groups.values(group).steps.size, GROUP_BYTES);
    }
    sort_by_reducer(reducers);
    return bytes + codes.bytes.size;
  }

  // Orders the groups by reducer alone. What a combiner emits is in key order already.
  void sort_by_reducer(size_t reducers) {
    if (reducers == 1) return codes.sort(entries.data(), entries.data() + entries.size());
    std::vector<size_t> starts(reducers + 1);
    for (const Entry& entry : entries) starts.at(entry.reducer + 1)++;
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<size_t> ends = starts;
    std::vector<Entry> dealt(entries.size());
    for (const Entry& entry : entries) dealt[ends[entry.reducer]++] = entry;
    entries = std::move(dealt);
    for (size_t reducer = 0; reducer < reducers; reducer++) {
      codes.sort(entries.data() + starts[reducer], entries.data() + ends[reducer]);
    }
  }

  void write_code(size_t group) {
    KeyCoder coder(codes.bytes, coding->encode_key.get());
    if (!is_named(group)) {
      codes.bytes.put(groups.others[group - groups.lists.size()].code);
    } else if (!coding->has_usual_order) {
      codes.bytes.put(bytes_of(call(coding->encode_key.get(), key_object(group)).get()));
    } else if (is_text(group)) {
      coder.write_utf8(groups.names[group]);
    } else {
      coder.write(key_object(group).get());
    }
  }

  // Prefetches the coming groups, which in key order lie all over memory.
  void fetch_ahead() {
    constexpr size_t FAR = 16;
    constexpr size_t NEAR = 8;
    if (written + FAR >= entries.size()) return;
    uint32_t far = entries[written + FAR].number;
    uint32_t near = entries[written + NEAR].number;
    prefetch(&groups.values(far));
    prefetch(&codes.ends[far]);
    if (is_named(far)) groups.names.expect_number(far);
    prefetch(groups.values(near).steps.data);
    prefetch(codes[near].data());
    if (is_named(near)) prefetch(groups.names[near].data());
  }

  void write(const Entry& entry) {
    // The move frees the list's memory afterwards.
    ValueList values = std::move(groups.values(entry.number));
    encode_key(entry.number);
    if (order) {
      write_sorted(entry, values);
    } else {
      writer->add(entry.reducer, codes[entry.number], "", key.all(), values);
    }
  }

  void encode_key(size_t group) {
    key.size = 0;
    if (!is_named(group)) {
      Encoder(key, &coding->layouts).write(key_object(group).get(), coding->dumps.get());
      return;
    }
    std::string_view name = groups.names[group];
    if (!is_text(group)) {
      key.put(name.substr(1));
    } else if (!coding->has_usual_order || codes[group].size() != name.size() + 2) {
      key.put('U');
      key.put_sized(name);
    }
  }

  // Writes one key's values in their order, in as many groups as it takes to keep the blocks small.
  void write_sorted(const Entry& entry, ValueList& values) {
    value_codes.clear();
    encoded.clear();
    sorted.clear();
    copies.clear();
    // Equal keys of different types, such as 1 and 1.0, have separate groups, which are joined
    // here.
    auto gather = [&](ValueList& list) {
      ValueReader reader;
      for (reader.start(list.finished(spare)); reader.next_run();) {
        order.write(value_codes.bytes, Decoder(reader.encoded).read(coding->loading()));
        sorted.push_back(value_codes.end_code());
        encoded.bytes.put(reader.encoded);
        encoded.ends.push_back(encoded.bytes.size);
        copies.push_back(reader.copies);
      }
    };
    gather(values);
    while (written + 1 < entries.size() && has_same_key(entries[written + 1], entry)) {
      gather(groups.values(entries[++written].number));
    }
    value_codes.sort(sorted.data(), sorted.data() + sorted.size());
    for (size_t at = 0; at < sorted.size();) {
      std::string_view first = value_codes[sorted[at].number];
      values.clear();
      for (; at < sorted.size() && values.steps.size < writer->largest_block(); at++) {
        values.add(encoded[sorted[at].number]);
        values.repeat(copies[sorted[at].number] - 1);
      }
      writer->add(entry.reducer, codes[entry.number], first, key.all(), values);
    }
  }

  bool has_same_key(const Entry& one, const Entry& other) const {
    return one.reducer == other.reducer && codes[one.number] == codes[other.number];
  }
};

// The mapper's `context.emit`, which groups pairs by key and copies each value as bytes.
#pragma once

#include <array>

#include "sorting.h"

class Collector {
 public:
  // Takes the memory limit in bytes, the function to call at that limit, the job's `encode_key`,
  // whether that is the default, `dumps`, `loads`, the `SentLayouts`, and a function that returns
  // its arguments `key` and `value`.
  explicit Collector(Arguments arguments)
      : limit(to_size(arguments.expect(8)[0])),
        flush(share(arguments[1])),
        coding(new Coding{share(arguments[2]), arguments[3] == Py_True, share(arguments[4]),
                          share(arguments[5]), SentLayouts(arguments[6])}),
        parameters(share(arguments[7])) {}

  Object emit(Arguments arguments) {
    with_pair(arguments, parameters.get(),
              [&](PyObject* key, PyObject* value) { add(key, value); });
    return flush_if_full();
  }

  // Works like `emit`, on the `str` of the key and of the value.
  Object emit_text(Arguments arguments) {
    with_pair(arguments, parameters.get(), [&](PyObject* key, PyObject* value) {
      if (PyUnicode_CheckExact(key) && PyUnicode_CheckExact(value)) return add(key, value);
      add(own(PyObject_Str(key)).get(), own(PyObject_Str(value)).get());
    });
    return flush_if_full();
  }

  // Empties the collector. Takes the arguments of a `SortedRun`, and returns the run's
  // `next_frames`.
  Object drain(Arguments arguments) {
    settle();
    PyDict_Clear(other_places.get());
    auto run = std::make_unique<SortedRun>(std::exchange(groups, {}), coding, arguments);
    return methods_of<SortedRun, &SortedRun::next_frames>(std::move(run));
  }

  Object emitted(Arguments) { return own(PyLong_FromSize_t(pairs)); }

 private:
  static constexpr size_t BATCH = 32;
  static constexpr size_t BATCH_BYTES = 256 << 10;
  static constexpr size_t GROUP_COST = 120;  // The bytes for one group, with its share of the sort.
  static constexpr size_t MANY_GROUPS = 1 << 15;
  static constexpr size_t MOST_RESERVED = 256 << 20;
  static constexpr size_t SHORT_TEXT = 16;

  // A pair waits in `waiting_bytes` while the memory that it will touch is fetched.
  struct Waiting {
    std::optional<Word> name;
    size_t start;
    size_t value_start;
    size_t end;
    uint32_t number;
  };

  size_t limit;
  Object flush;
  std::shared_ptr<Coding> coding;
  Object parameters;
  Object other_places = own(PyDict_New());
  GroupTable groups;
  std::array<Waiting, BATCH> batch;
  Buffer waiting_bytes;
  std::unique_ptr<Buffer> spare;
  size_t waiting = 0;
  size_t pairs = 0;

  Object flush_if_full() {
    // A flush costs a call of the combiner for each key, so keys get more room than values.
    size_t allowance = std::min(groups.lists.size() * GROUP_COST, limit);
    if (groups.memory - allowance > limit) call(flush.get());
    return share(Py_None);
  }

  void add(PyObject* key, PyObject* value) {
    size_t start = waiting_bytes.size;
    bool is_named = write_name(key);
    size_t value_start = waiting_bytes.size;
    if (is_named && write_plain(value)) return wait(start, value_start);
    // Pickling runs Python, which may switch to another thread that emits.
    waiting_bytes.size = start;
    std::unique_ptr<Buffer> encoded = spare ? std::move(spare) : std::make_unique<Buffer>();
    encoded->size = 0;
    Encoder(*encoded, &coding->layouts).write(value, coding->dumps.get());
    add_encoded(key, is_named, encoded->all());
    spare = std::move(encoded);
  }

  void add_encoded(PyObject* key, bool is_named, std::string_view value) {
    if (!is_named) {
      groups.add(other_values(key), value);
      pairs++;
      return;
    }
    size_t start = waiting_bytes.size;
    write_name(key);
    size_t value_start = waiting_bytes.size;
    waiting_bytes.put(value);
    wait(start, value_start);
  }

  // Writes a key's name, which group_table.h defines. Returns false for a key that has no name.
  bool write_name(PyObject* key) {
    if (is_short_ascii(key)) {
      put_short_ascii(key);
      return true;
    }
    if (PyUnicode_CheckExact(key)) {
      std::optional<std::string_view> utf8 = utf8_of(key);
      if (utf8) waiting_bytes.put(*utf8);
      return utf8.has_value();
    }
    waiting_bytes.put(NOT_TEXT);
    return Encoder::without_layouts(waiting_bytes).write_plain_key(key);
  }

  bool write_plain(PyObject* value) {
    if (!is_short_ascii(value)) return Encoder::without_layouts(waiting_bytes).write_plain(value);
    char* out = waiting_bytes.room(2);
    out[0] = 'A';
    out[1] = PyUnicode_GET_LENGTH(value);
    waiting_bytes.size += 2;
    put_short_ascii(value);
    return true;
  }

  static bool is_short_ascii(PyObject* object) {
    return PyUnicode_CheckExact(object) && PyUnicode_IS_COMPACT_ASCII(object) &&
           size_t(PyUnicode_GET_LENGTH(object)) <= SHORT_TEXT;
  }

  // Copies a short string with no loop. The 16 bytes that end with a compact string's letters are
  // all inside its object.
  void put_short_ascii(PyObject* text) {
    unsigned __int128 letters;
    size_t size = PyUnicode_GET_LENGTH(text);
    char* end = static_cast<char*>(PyUnicode_DATA(text)) + size;
    std::memcpy(&letters, end - sizeof letters, sizeof letters);
    letters >>= (8 * (sizeof letters - size)) & 127;
    std::memcpy(waiting_bytes.room(sizeof letters), &letters, sizeof letters);
    waiting_bytes.size += size;
  }

  void wait(size_t start, size_t value_start) {
    Waiting& pair = batch[waiting++];
    pair.start = start;
    pair.value_start = value_start;
    pair.end = waiting_bytes.size;
    groups.names.expect(pair.name.emplace(waiting_between(start, value_start)));
    pairs++;
    if (waiting == BATCH || waiting_bytes.size > BATCH_BYTES) settle();
  }

  std::string_view waiting_between(size_t start, size_t end) const {
    return {waiting_bytes.data + start, end - start};
  }

  // Adds the waiting pairs to their groups. It works in stages, so that the waits for memory
  // overlap.
  void settle() {
    Waiting* end = batch.data() + std::exchange(waiting, 0);
    if (groups.lists.size() > MANY_GROUPS) fetch_long_names(end);
    for (Waiting* pair = batch.data(); pair < end; pair++) {
      // The buffer may have moved.
      pair->name->text = waiting_between(pair->start, pair->value_start);
      pair->number = groups.names.number(*pair->name);
      if (pair->number == groups.lists.size()) {
        add_group();
        groups.memory += GROUP_COST + 2 * pair->name->text.size();
      }
      prefetch(&groups.lists[pair->number]);
    }
    for (Waiting* pair = batch.data(); pair < end; pair++) {
      Buffer& steps = groups.lists[pair->number].steps;
      prefetch(steps.data + steps.size);
    }
    for (Waiting* pair = batch.data(); pair < end; pair++) {
      groups.add(groups.lists[pair->number], waiting_between(pair->value_start, pair->end));
    }
    waiting_bytes.size = 0;
  }

  // Prefetches the table's copy of each long name, which must be compared letter by letter.
  void fetch_long_names(const Waiting* end) const {
    std::array<uint32_t, BATCH> numbers;
    size_t count = 0;
    for (const Waiting* pair = batch.data(); pair < end; pair++) {
      if (pair->name->text.size() <= Word::LONGEST_SHORT) continue;
      if (std::optional<uint32_t> number = groups.names.likely_number(*pair->name)) {
        groups.names.expect_number(numbers[count++] = *number);
      }
    }
    for (size_t at = 0; at < count; at++) prefetch(groups.names[numbers[at]].data());
  }

  void add_group() {
    // Reserve once, since growing by steps would copy all groups several times. Room that stays
    // unused takes no memory.
    if (groups.lists.size() == MANY_GROUPS)
      groups.lists.reserve(std::min(limit, MOST_RESERVED) / GROUP_COST);
    groups.lists.emplace_back();
  }

  // Returns whether a key has a time in the hour that repeats when clocks go back. Python takes
  // that as equal to the same time an hour earlier, so a dict cannot find its group.
  static bool has_fold(PyObject* key) {
    if (PyDateTime_Check(key)) return PyDateTime_DATE_GET_FOLD(key);
    if (!PyTuple_Check(key)) return false;
    RecursionGuard guard;
    PyObject** items = PySequence_Fast_ITEMS(key);
    return std::any_of(items, items + PyTuple_GET_SIZE(key), has_fold);
  }

  ValueList& other_values(PyObject* key) {
    bool is_folded = has_fold(key);
    PyObject* place = is_folded ? nullptr : PyDict_GetItemWithError(other_places.get(), key);
    if (place) return groups.others[to_size(place)].values;
    bool is_found_by_code = is_folded || PyErr_Occurred();
    PyErr_Clear();
    // Encode the key now, so that a bad key's traceback shows the job's line.
    Object code = call(coding->encode_key.get(), share(key));
    Object name = share(key);
    Object kept = share(key);
    if (is_found_by_code) {  // So is a list, which only an existing Pydoop program may emit.
      name = own(PyTuple_Pack(2, Py_Ellipsis, code.get()));
      place = PyDict_GetItemWithError(other_places.get(), name.get());
      if (place) return groups.others[to_size(place)].values;
      kept = call(coding->loads.get(), call(coding->dumps.get(), kept));
    }
    Object number = own(PyLong_FromSize_t(groups.others.size()));
    check(PyDict_SetItem(other_places.get(), name.get(), number.get()) == 0);
    groups.others.push_back({std::move(kept), std::string(bytes_of(code.get())), {}});
    groups.memory += 3 * (GROUP_COST + groups.others.back().code.size());
    return groups.others.back().values;
  }
};

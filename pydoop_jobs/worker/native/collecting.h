// `context.emit`: it groups pairs by key, and copies each value as bytes. worker/groups.py explains
// the frames that it gives.
#pragma once

#include <array>

#include "coding.h"
#include "vocabulary.h"

// A value of at most 15 bytes, with its length in the last one.
using Short = unsigned __int128;
constexpr size_t LONGEST_SHORT_VALUE = 15;
// A step in a list of values is one of these, or else how many bytes a short value shares with the
// one before it, times 16, plus how many follow.
constexpr uint8_t REPEAT = 0x00, LONG_VALUE = 0x10;

inline Short low_bytes(const char* padded, size_t size) {
  Short bytes;
  std::memcpy(&bytes, padded, sizeof bytes);
  return bytes & ((Short(1) << 8 * size) - 1);
}

struct alignas(64) Group {
  Short last = 0;
  uint64_t repeats = 0, count = 0;
  Buffer steps;

  // Gives the memory that it took.
  size_t add(std::string_view padded) {
    count++;
    size_t size = padded.size();
    Short value = size > LONGEST_SHORT_VALUE ? 0 : low_bytes(padded.data(), size) | Short(size) << 120;
    if (value && value == last) return repeats++, 0;
    size_t before = steps.capacity;
    end_run();
    if (value) {
      Short differing = value ^ last;
      size_t shared = (uint64_t(differing) ? __builtin_ctzll(differing) : 64 + __builtin_ctzll(differing >> 64)) / 8;
      shared = std::min(shared, size - 1);
      char* out = steps.room(0);
      *out = shared << 4 | (size - shared);
      std::memcpy(out + 1, padded.data() + shared, sizeof value);
      steps.size += 1 + size - shared;
    } else {
      steps.put(LONG_VALUE), steps.put(padded);
    }
    last = value;
    return steps.capacity - before;
  }

  void end_run() {
    if (repeats) steps.put(REPEAT), steps.put_number(std::exchange(repeats, 0));
  }
};

class Collector {
 public:
  // The limit in bytes, what is called there, the job's `encode_key`, whether that is the usual one
  // for text, `dumps`, and a function of `key` and `value` that gives both.
  explicit Collector(Arguments arguments)
      : limit(to_size(arguments.expect(6)[0])), flush(share(arguments[1])), encode_key(share(arguments[2])),
        has_usual_order(arguments[3] == Py_True), dumps(share(arguments[4])), parameters(share(arguments[5])) {}

  Object emit(Arguments arguments) { return with_pair(arguments, [&](PyObject* key, PyObject* value) { add(key, value); }); }

  Object emit_text(Arguments arguments) {
    return with_pair(arguments, [&](PyObject* key, PyObject* value) {
      if (PyUnicode_CheckExact(key) && PyUnicode_CheckExact(value)) return add(key, value);
      add(own(PyObject_Str(key)).get(), own(PyObject_Str(value)).get());
    });
  }

  // Gives the next block of frames, or b"" once all are gone. It takes the number of
  // reducers, the partitioner or None, and the bytes that go after each key's code.
  Object drain(Arguments arguments) {
    size_t reducers = to_size(arguments.expect(3)[0]);
    settle();
    Buffer frames, key;
    for (; drained < texts.size() + others.size() && frames.size < BLOCK; drained++) {
      bool is_text = drained < texts.size();
      Other* other = is_text ? nullptr : &others[drained - texts.size()];
      Group group = std::move(is_text ? texts[drained] : other->group);
      std::string_view text = is_text ? words[drained] : "";
      key.size = 0;
      if (is_text) key.put('U'), key.put_number(text.size()), key.put(text);
      Object object;
      if (!is_text || !has_usual_order || arguments[1] != Py_None) object = is_text ? to_text(text) : std::move(other->key);
      if (!is_text) Encoder(key).write(object.get(), dumps.get());
      std::string code = !is_text ? other->code : has_usual_order ? code_of(text) : code_of(object.get());
      size_t reducer = arguments[1] == Py_None ? crc(code) % reducers : to_size(call(arguments[1], object).get());
      group.end_run();
      put_size(frames, reducer);
      std::string_view origin = bytes_of(arguments[2]);
      put_size(frames, code.size() + origin.size());
      frames.put(code), frames.put(origin);
      size_t start = frames.size;
      put_size(frames, 0);
      frames.put_number(code.size()), frames.put_number(group.count), frames.put_number(key.size);
      frames.put(key.from(0)), frames.put(group.steps.from(0));
      size_t end = std::exchange(frames.size, start);
      put_size(frames, end - start - 4);
      frames.size = end;
    }
    if (!frames.size) forget();
    return to_bytes(frames.from(0));
  }

  Object emitted(Arguments) { return own(PyLong_FromSize_t(pairs)); }

 private:
  static constexpr size_t BATCH = 32, LONGEST_WAITING = 16, GROUP_COST = 120, BLOCK = 256 << 10;
  struct Other {
    Object key;
    std::string code;
    Group group;
  };
  // A pair waits here while the memory that it will touch is fetched.
  struct Waiting {
    char text[LONGEST_WAITING + PADDING];
    std::optional<Word> word;
    size_t start, end;
    uint32_t number;
  };

  size_t limit;
  Object flush, encode_key;
  bool has_usual_order;
  Object dumps, parameters, places = own(PyDict_New());
  Vocabulary words;
  std::vector<Group> texts;
  std::vector<Other> others;
  std::array<Waiting, BATCH> batch;
  Buffer values;
  size_t waiting = 0, held = 0, pairs = 0, drained = 0;

  template <class Add>
  Object with_pair(Arguments arguments, Add add) {
    if (arguments.are(2)) {
      add(arguments[0], arguments[1]);
    } else {
      Object both = own(PyObject_Vectorcall(parameters.get(), arguments.items, arguments.count, arguments.names));
      add(PyTuple_GET_ITEM(both.get(), 0), PyTuple_GET_ITEM(both.get(), 1));
    }
    if (held > limit) call(flush.get());
    return share(Py_None);
  }

  void add(PyObject* key, PyObject* value) {
    size_t start = values.size;
    if (!PyUnicode_CheckExact(key) || !PyUnicode_IS_COMPACT_ASCII(key) || size_t(PyUnicode_GET_LENGTH(key)) > LONGEST_WAITING) {
      return add_now(key, value);
    }
    if (!write_quickly(value)) {
      Buffer own_room;  // Pickling runs Python, which may switch threads.
      Encoder(own_room).write(value, dumps.get());
      start = values.size;
      values.put(own_room.from(0));
    }
    Waiting& pair = batch[waiting++];
    size_t size = PyUnicode_GET_LENGTH(key);
    store_short(pair.text, key, size);
    words.expect(pair.word.emplace(std::string_view(pair.text, size)));
    pair.start = start, pair.end = values.size;
    pairs++;
    if (waiting == BATCH || values.size > BLOCK) settle();
  }

  // The 16 bytes that end with a compact string's letters are all inside its object.
  static void store_short(char* out, PyObject* ascii, size_t size) {
    Short letters;
    std::memcpy(&letters, static_cast<char*>(PyUnicode_DATA(ascii)) + size - sizeof letters, sizeof letters);
    letters >>= (8 * (sizeof letters - size)) & 127;
    std::memcpy(out, &letters, sizeof letters);
  }

  bool write_quickly(PyObject* value) {
    if (PyUnicode_CheckExact(value) && PyUnicode_IS_COMPACT_ASCII(value) && PyUnicode_GET_LENGTH(value) <= 16) {
      char* out = values.room(0);
      size_t size = PyUnicode_GET_LENGTH(value);
      out[0] = 'A', out[1] = size;
      store_short(out + 2, value, size);
      values.size += 2 + size;
      return true;
    }
    size_t start = values.size;
    if (Encoder(values).plain(value)) return true;
    values.size = start;
    return false;
  }

  void add_now(PyObject* key, PyObject* value) {
    Buffer own_room;
    Encoder(own_room).write(value, dumps.get());
    Py_ssize_t size;
    const char* utf8 = PyUnicode_CheckExact(key) ? PyUnicode_AsUTF8AndSize(key, &size) : nullptr;
    std::string padded;
    PyErr_Clear();
    Group& group = utf8 ? texts[number(Word::copied({utf8, size_t(size)}, padded))] : other_group(key);
    held += group.add(own_room.from(0));
    pairs++;
  }

  uint32_t number(const Word& word) {
    uint32_t number = words.number(word);
    if (number == texts.size()) texts.emplace_back(), held += GROUP_COST + word.text.size();
    return number;
  }

  Group& other_group(PyObject* key) {
    Object name = share(key);
    PyObject* place = PyDict_GetItemWithError(places.get(), key);
    if (place) return others[to_size(place)].group;
    bool is_hashable = !PyErr_Occurred();
    PyErr_Clear();
    std::string code = code_of(key);  // Now, so that a bad key's traceback shows the job's line.
    Object kept = share(key);
    if (!is_hashable) {  // Such as a list, which only an existing Pydoop program may emit.
      name = own(Py_BuildValue("Oy#", Py_Ellipsis, code.data(), Py_ssize_t(code.size())));
      if ((place = PyDict_GetItemWithError(places.get(), name.get()))) return others[to_size(place)].group;
      kept = own(PyObject_CallMethod(own(PyImport_ImportModule("copy")).get(), "deepcopy", "(O)", key));
    }
    check(PyDict_SetItem(places.get(), name.get(), own(PyLong_FromSize_t(others.size())).get()) == 0);
    held += 3 * GROUP_COST + 2 * code.size();
    others.push_back({std::move(kept), std::move(code), {}});
    return others.back().group;
  }

  void settle() {
    Waiting* end = batch.data() + std::exchange(waiting, 0);
    for (Waiting* pair = batch.data(); pair < end; pair++) pair->number = number(*pair->word), __builtin_prefetch(&texts[pair->number]);
    for (Waiting* pair = batch.data(); pair < end; pair++) __builtin_prefetch(texts[pair->number].steps.data + texts[pair->number].steps.size);
    for (Waiting* pair = batch.data(); pair < end; pair++) held += texts[pair->number].add({values.data + pair->start, pair->end - pair->start});
    values.size = 0;
  }

  void forget() {
    words.clear(), texts.clear(), others.clear(), PyDict_Clear(places.get());
    held = drained = 0;
  }

  std::string code_of(PyObject* key) { return std::string(bytes_of(call(encode_key.get(), share(key)).get())); }

  // As formats/keys.py has it.
  static std::string code_of(std::string_view text) {
    std::string code(1, '\x20');
    for (char letter : text) letter ? code += letter : code.append("\0\xff", 2);
    return code += '\0';
  }

  static uint32_t crc(std::string_view bytes) {
    static const auto table = [] {
      std::array<uint32_t, 256> table;
      for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * 0xEDB88320;
      }
      return table;
    }();
    uint32_t sum = ~0u;
    for (uint8_t byte : bytes) sum = table[uint8_t(sum ^ byte)] ^ sum >> 8;
    return ~sum;
  }

  static void put_size(Buffer& frames, size_t size) {
    require(size <= INT32_MAX, PyExc_OverflowError, "one key's values take more than 2 GiB");
    uint32_t big_endian = __builtin_bswap32(size);
    frames.put({reinterpret_cast<char*>(&big_endian), 4});
  }
};

// Writes and reads typed pairs, one to a line: the key and the value as in coding.h, in Base64.
#pragma once

#include <array>

#include "coding.h"

constexpr std::string_view BASE64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Writes one pair's line. The pair is first encoded in `scratch`.
inline void put_typed_line(Buffer& out, Buffer& scratch, PyObject* key, PyObject* value,
                           PyObject* dumps) {
  scratch.size = 0;
  Encoder(scratch).write(key, dumps);
  Encoder(scratch).write(value, dumps);
  size_t padding = (3 - scratch.size % 3) % 3;
  scratch.put(std::string_view("\0\0", padding));
  char* letters = out.room(scratch.size / 3 * 4);
  for (size_t at = 0; at < scratch.size; at += 3) {
    auto bytes = reinterpret_cast<uint8_t*>(scratch.data + at);
    uint32_t bits = bytes[0] << 16 | bytes[1] << 8 | bytes[2];
    for (int shift = 18; shift >= 0; shift -= 6) *letters++ = BASE64[bits >> shift & 63];
  }
  std::fill(letters - padding, letters, '=');
  out.size = letters - out.data;
  out.put('\n');
}

// Returns a pair's line. Takes a key, a value and `dumps`.
inline Object print_typed(Arguments arguments) {
  Buffer out;
  Buffer scratch;
  put_typed_line(out, scratch, arguments.expect(3)[0], arguments[1], arguments[2]);
  return to_bytes(out.all());
}

// Takes whole lines and `loads`. Its `next` returns each pair in turn, and then None.
class TypedReader {
 public:
  explicit TypedReader(Arguments arguments)
      : lines(share(arguments.expect(2)[0])),
        loads(share(arguments[1])),
        rest(bytes_of(lines.get())) {}

  Object next(Arguments) {
    if (rest.empty()) return share(Py_None);
    std::string_view line = take_until('\n', rest);
    Decoder in(decoded(line));
    Object key = in.read({loads.get()});
    Object value = in.read({loads.get()});
    return own(PyTuple_Pack(2, key.get(), value.get()));
  }

 private:
  static constexpr uint8_t NOT_BASE64 = 255;
  Object lines;
  Object loads;
  std::string_view rest;
  Buffer scratch;

  static constexpr std::array<uint8_t, 256> values_of_letters() {
    std::array<uint8_t, 256> values{};
    for (uint8_t& value : values) value = NOT_BASE64;
    for (size_t at = 0; at < BASE64.size(); at++) values[BASE64[at]] = at;
    values['='] = 0;  // Padding becomes zeros after the pair, which nothing reads.
    return values;
  }

  std::string_view decoded(std::string_view line) {
    static constexpr std::array<uint8_t, 256> VALUES = values_of_letters();
    ByteReader::require_whole(line.size() % 4 == 0);
    scratch.size = 0;
    char* out = scratch.room(line.size());
    uint8_t all = 0;
    for (size_t at = 0; at < line.size(); at += 4) {
      uint32_t bits = 0;
      for (char letter : line.substr(at, 4)) {
        all |= VALUES[uint8_t(letter)];
        bits = bits << 6 | VALUES[uint8_t(letter)];
      }
      for (int shift = 16; shift >= 0; shift -= 8) *out++ = bits >> shift;
    }
    ByteReader::require_whole(all != NOT_BASE64);
    return {scratch.data, size_t(out - scratch.data)};
  }
};

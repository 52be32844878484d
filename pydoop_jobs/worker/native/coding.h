// Values as bytes: a tag, then what the tag needs. Stored results hold these, so a tag never changes.
//
//   N None   T True   F False   I an integer, zigzag   D a double, little-endian
//   A ASCII, U UTF-8, B bytes, P a pickle: a length, then the bytes
//   ( tuple, [ list, { dict: a count, then the items
//
// Lengths, counts and integers have seven bits a byte, the lowest first.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "python.h"

// Growing bytes, with room after them so that 16 can always be read or written at once.
class Buffer {
 public:
  static constexpr size_t SLACK = 32;
  char* data = nullptr;
  size_t size = 0, capacity = 0;

  Buffer() = default;
  Buffer(Buffer&& other) noexcept : data(std::exchange(other.data, nullptr)), size(other.size), capacity(other.capacity) {}
  ~Buffer() { std::free(data); }

  char* room(size_t wanted) {
    if (size + wanted + SLACK > capacity) grow(wanted);
    return data + size;
  }

  void put(char byte) { *room(1) = byte, size++; }

  void put(std::string_view bytes) {
    std::memcpy(room(bytes.size()), bytes.data(), bytes.size());
    size += bytes.size();
  }

  void put_number(uint64_t number) {
    char* out = room(10);
    for (; number > 127; number >>= 7) *out++ = number | 128;
    *out++ = number;
    size = out - data;
  }

  std::string_view from(size_t start) const { return {data + start, size - start}; }

 private:
  __attribute__((noinline)) void grow(size_t wanted) {
    size_t larger = size + size / 2 + wanted + SLACK;
    char* moved = static_cast<char*>(std::realloc(data, larger));
    if (!moved) throw std::bad_alloc();
    data = moved, capacity = larger;
  }
};

class Encoder {
 public:
  explicit Encoder(Buffer& out) : out(out) {}

  // What has no tag of its own goes to `dumps`.
  void write(PyObject* value, PyObject* dumps) {
    size_t start = out.size;
    if (plain(value)) return;
    out.size = start;
    Object pickled = call(dumps, share(value));
    sized('P', bytes_of(pickled.get()));
  }

  // False for a value that needs a pickle. Some of it may have been written.
  bool plain(PyObject* value) { return plain(value, 0); }

 private:
  Buffer& out;
  PyObject* met[8];  // Only a pickle can say that a list is in a value twice.
  size_t mutables = 0;

  bool sized(char tag, std::string_view bytes) {
    out.put(tag), out.put_number(bytes.size()), out.put(bytes);
    return true;
  }

  bool is_new(PyObject* container) {
    if (mutables == std::size(met) || std::count(met, met + mutables, container)) return false;
    met[mutables++] = container;
    return true;
  }

  bool plain(PyObject* value, int depth) {
    if (PyLong_CheckExact(value)) {
      int overflow;
      long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
      out.put('I'), out.put_number(uint64_t(number) << 1 ^ uint64_t(number >> 63));
      return !overflow;
    }
    if (PyUnicode_CheckExact(value)) {
      Py_ssize_t size;
      const char* utf8 = PyUnicode_AsUTF8AndSize(value, &size);
      if (!utf8) PyErr_Clear();  // It holds a surrogate.
      return utf8 && sized(PyUnicode_IS_ASCII(value) ? 'A' : 'U', {utf8, size_t(size)});
    }
    if (PyFloat_CheckExact(value)) {
      double number = PyFloat_AS_DOUBLE(value);
      return out.put('D'), out.put({reinterpret_cast<char*>(&number), sizeof number}), true;
    }
    if (PyBytes_CheckExact(value)) return sized('B', bytes_of(value));
    if (value == Py_None || PyBool_Check(value)) return out.put(value == Py_None ? 'N' : value == Py_True ? 'T' : 'F'), true;
    if (depth > 4) return false;
    if (PyTuple_CheckExact(value) || (PyList_CheckExact(value) && is_new(value))) {
      Py_ssize_t count = PySequence_Fast_GET_SIZE(value);
      out.put(PyList_Check(value) ? '[' : '('), out.put_number(count);
      PyObject** items = PySequence_Fast_ITEMS(value);
      return std::all_of(items, items + count, [&](PyObject* item) { return plain(item, depth + 1); });
    }
    if (!PyDict_CheckExact(value) || !is_new(value)) return false;
    out.put('{'), out.put_number(PyDict_GET_SIZE(value));
    PyObject *name, *item;
    for (Py_ssize_t at = 0; PyDict_Next(value, &at, &name, &item);) {
      if (!plain(name, depth + 1) || !plain(item, depth + 1)) return false;
    }
    return true;
  }
};

class Decoder {
 public:
  std::string_view rest;

  explicit Decoder(std::string_view bytes = {}) : rest(bytes) {}

  std::string_view take(size_t size) {
    require(size <= rest.size(), PyExc_ValueError, "the stored pairs are damaged");
    std::string_view taken(rest.data(), size);
    rest.remove_prefix(size);
    return taken;
  }

  uint64_t number() {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      uint8_t byte = take(1)[0];
      number |= uint64_t(byte & 127) << (shift & 63);
      if (byte < 128) return number;
    }
  }

  Object read(PyObject* loads, int depth = 0) {
    switch (char tag = take(1)[0]) {
      case 'A': return ascii_text(take(number()));
      case 'U': return to_text(take(number()));
      case 'B': return to_bytes(take(number()));
      case 'P': return call(loads, to_bytes(take(number())));
      case 'N': return share(Py_None);
      case 'T': return share(Py_True);
      case 'F': return share(Py_False);
      case 'I': {
        uint64_t zigzag = number();
        return own(PyLong_FromLongLong(zigzag >> 1 ^ -(zigzag & 1)));
      }
      case 'D': {
        double number;
        std::memcpy(&number, take(sizeof number).data(), sizeof number);
        return own(PyFloat_FromDouble(number));
      }
      default: return container(tag, loads, depth);
    }
  }

 private:
  Object container(char tag, PyObject* loads, int depth) {
    size_t count = number();
    bool is_known = tag == '(' || tag == '[' || tag == '{';
    require(is_known && count <= rest.size() && depth < 8, PyExc_ValueError, "the stored pairs are damaged");
    Object made = own(tag == '(' ? PyTuple_New(count) : tag == '[' ? PyList_New(count) : PyDict_New());
    for (size_t at = 0; at < count; at++) {
      Object item = read(loads, depth + 1);
      if (tag == '{') {
        check(PyDict_SetItem(made.get(), item.get(), read(loads, depth + 1).get()) == 0);
      } else {
        PySequence_Fast_ITEMS(made.get())[at] = item.release();
      }
    }
    return made;
  }
};

// Takes a key, a value and `dumps`.
inline Object encode_pair(Arguments arguments) {
  Buffer out;
  Encoder(out).write(arguments.expect(3)[0], arguments[2]);
  Encoder(out).write(arguments[1], arguments[2]);
  return to_bytes(out.from(0));
}

// Takes those bytes, and `loads`.
inline Object decode_pair(Arguments arguments) {
  Decoder in(bytes_of(arguments.expect(2)[0]));
  Object key = in.read(arguments[1]), value = in.read(arguments[1]);
  return own(PyTuple_Pack(2, key.get(), value.get()));
}

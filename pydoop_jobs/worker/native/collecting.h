// The common cases of `context.emit`. worker/groups.py has the rest, and explains the format.
#pragma once

#include <cstring>

#include "python.h"

// Appends pickle's opcodes to a bytearray.
class Pickler {
 public:
  explicit Pickler(PyObject* target) : target(target) {}

  // False for a value that is left to Python. Some of it may have been written.
  bool write(PyObject* value, int depth = 0) {
    if (PyUnicode_CheckExact(value)) {
      Py_ssize_t size;
      const char* utf8 = PyUnicode_AsUTF8AndSize(value, &size);
      if (!utf8) PyErr_Clear();  // It holds a surrogate.
      return utf8 && sized('\x8c', 'X', {utf8, size_t(size)});
    }
    if (PyLong_CheckExact(value)) {
      int overflow;
      long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
      if (overflow || number != int32_t(number)) return false;
      return number == uint8_t(number) ? opcode('K', number, 1) : opcode('J', number, 4);
    }
    if (PyBytes_CheckExact(value)) return sized('C', 'B', bytes_of(value));
    if (value == Py_None) return opcode('N');
    if (PyFloat_CheckExact(value)) {
      opcode('G');
      check(PyFloat_Pack8(PyFloat_AS_DOUBLE(value), extend(8), 0) == 0);
      return true;
    }
    if (!PyTuple_CheckExact(value) || depth > 2) return false;
    opcode('(');
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(value); at++) {
      if (!write(PyTuple_GET_ITEM(value, at), depth + 1)) return false;
    }
    return opcode('t');
  }

 private:
  PyObject* target;

  char* extend(size_t size) {
    Py_ssize_t before = PyByteArray_GET_SIZE(target);
    check(PyByteArray_Resize(target, before + size) == 0);
    return PyByteArray_AS_STRING(target) + before;
  }

  bool opcode(char code, uint32_t number = 0, int width = 0, std::string_view data = "") {
    char* out = extend(1 + width + data.size());
    *out++ = code;
    for (int shift = 0; shift < 8 * width; shift += 8) *out++ = number >> shift;
    std::memcpy(out, data.data(), data.size());
    return true;
  }

  bool sized(char short_code, char long_code, std::string_view data) {
    if (data.size() < 256) return opcode(short_code, data.size(), 1, data);
    return data.size() <= INT32_MAX && opcode(long_code, data.size(), 4, data);
  }
};

class Collector {
 public:
  // The groups, their limit in bytes, what empties them, and an `emit` that gives a pair's size.
  explicit Collector(Arguments arguments) {
    arguments.expect(4);
    require(PyDict_CheckExact(arguments[0]), PyExc_TypeError, "a dict was expected");
    groups = share(arguments[0]), flush = share(arguments[2]), general = share(arguments[3]);
    limit = to_size(arguments[1]);
  }

  Object emit(Arguments arguments) {
    if (!arguments.are(2) || !add(arguments[0], arguments[1])) {
      held += to_size(own(PyObject_Vectorcall(general.get(), arguments.items, arguments.count, arguments.names)).get());
    }
    held += VALUE_COST;
    if (held + PyDict_GET_SIZE(groups.get()) * GROUP_COST > limit) {
      call(flush.get());
      held = 0;
    }
    return share(Py_None);
  }

 private:
  // Bytes of memory, roughly. A value's cost is paid when it is loaded.
  static constexpr size_t GROUP_COST = 200, VALUE_COST = 16;
  Object groups, flush, general;
  size_t limit, held = 0;

  bool add(PyObject* key, PyObject* value) {
    PyObject* values = PyDict_GetItemWithError(groups.get(), key);
    if (values) return append(values, value);
    PyErr_Clear();
    bool is_sized = PyUnicode_CheckExact(key) || PyBytes_CheckExact(key);
    if (!is_sized && !PyLong_CheckExact(key)) return false;  // Other keys must be checked.
    Object first = own(PyByteArray_FromStringAndSize("", 0));
    if (!append(first.get(), value)) return false;
    check(PyDict_SetItem(groups.get(), key, first.get()) == 0);
    held += is_sized ? PyObject_Length(key) : 0;
    return true;
  }

  bool append(PyObject* values, PyObject* value) {
    require(PyByteArray_CheckExact(values), PyExc_TypeError, "a bytearray was expected");
    Py_ssize_t before = PyByteArray_GET_SIZE(values);
    if (!Pickler(values).write(value)) {
      check(PyByteArray_Resize(values, before) == 0);
      return false;
    }
    held += PyByteArray_GET_SIZE(values) - before;
    return true;
  }
};

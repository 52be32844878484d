// Prints a pair as a line of text. formats/printing.py prints the rarer types.
#pragma once

#include <charconv>

#include "buffer.h"

class PairPrinter {
 public:
  // `other` is a Python function that gives the text of any other type.
  PairPrinter(Buffer& out, std::string_view separator, PyObject* other)
      : out(out), separator(separator), other(other) {}

  // Prints a pair. Returns whether cutting the line at its first tab gives back the texts of the
  // key and the value.
  bool print(PyObject* key, PyObject* value) {
    size_t start = out.size;
    field(key);
    if (out.from(start).find('\t') != std::string_view::npos) is_reversible = false;
    if (value != Py_None) {
      out.put(separator);
      field(value);
    }
    escape_line_ends(start);
    out.put('\n');
    return is_reversible;
  }

 private:
  Buffer& out;
  std::string_view separator;
  PyObject* other;
  bool is_reversible = true;

  void field(PyObject* item) {
    if (PyUnicode_CheckExact(item)) {
      text(item);
    } else if (PyLong_CheckExact(item)) {
      integer(item);
    } else if (PyFloat_CheckExact(item)) {
      text(own(PyObject_Str(item)).get());
    } else if (PyTuple_Check(item)) {
      RecursionGuard guard;
      for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(item); at++) {
        if (at) out.put(separator);
        field(PyTuple_GET_ITEM(item, at));
      }
    } else {
      text(call(other, share(item)).get());
    }
  }

  void text(PyObject* item) {
    if (std::optional<std::string_view> utf8 = utf8_of(item)) return out.put(*utf8);
    is_reversible = false;
    out.put(bytes_of(own(PyUnicode_AsEncodedString(item, "utf-8", "backslashreplace")).get()));
  }

  void integer(PyObject* item) {
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(item, &overflow);
    if (overflow) return text(own(PyObject_Str(item)).get());
    char* digits = out.room(MOST_DIGITS);
    out.size = std::to_chars(digits, digits + MOST_DIGITS, number).ptr - out.data;
  }

  void escape_line_ends(size_t start) {
    std::string_view line = out.from(start);
    if (line.find('\n') == line.npos && line.find('\r') == line.npos) return;
    is_reversible = false;
    std::string original(line);
    out.size = start;
    for (char letter : original) {
      if (letter == '\n') {
        out.put("\\n");
      } else if (letter == '\r') {
        out.put("\\r");
      } else {
        out.put(letter);
      }
    }
  }
};

// Returns a pair's line. Takes a key, a value, the separator in UTF-8, and the function that prints
// other types.
inline Object print_pair(Arguments arguments) {
  Buffer out;
  PairPrinter printer(out, bytes_of(arguments.expect(4)[2]), arguments[3]);
  printer.print(arguments[0], arguments[1]);
  return to_bytes(out.all());
}

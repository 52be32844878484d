// Goes through lines of UTF-8 that end in LF.
#pragma once

#include <algorithm>
#include <charconv>

#include "python.h"

// For lines of ID:line, a tab and a text. A very long line comes in several stretches, cut at
// spaces, so that its words need little memory.
template <class OnLine>
void each_keyed_line(PyObject* bytes, OnLine on_line) {
  constexpr size_t STRETCH = 64 << 10;
  for (std::string_view rest = bytes_of(bytes); !rest.empty();) {
    size_t end = rest.find('\n');
    size_t tab = rest.find('\t');
    require(end != rest.npos && tab < end, PyExc_ValueError, "a line lacks its key or its end");
    std::string_view line = rest.substr(0, end);
    for (size_t start = tab + 1, cut; start < end; start = cut) {
      cut = std::min(line.find_first_of(" \t", start + STRETCH), end);
      on_line(line.substr(0, tab), line.substr(start, cut - start));
    }
    rest.remove_prefix(end + 1);
  }
}

// Makes keys and values of lines, a few at a time, so that they stay in the processor's cache.
class LineCutter {
 public:
  // Takes the lines, what starts each key, and the number that ends the first. With None for the
  // start, a line's key is what it has before its first tab.
  explicit LineCutter(Arguments arguments)
      : lines(share(arguments.expect(3)[0])),
        rest(bytes_of(lines.get())),
        is_numbered(arguments[1] != Py_None),
        key(is_numbered ? bytes_of(arguments[1]) : ""),
        number(to_size(arguments[2])) {
    key.append(MOST_DIGITS, ' ');
  }

  // Gives a list of keys and a list of values, or None after the last.
  Object next(Arguments) {
    if (rest.empty()) return share(Py_None);
    Object keys = own(PyList_New(0));
    Object values = own(PyList_New(0));
    for (size_t count = 0; count < AT_ONCE && !rest.empty(); count++) {
      std::string_view line = take_until('\n', rest);
      append(keys, ascii_text(is_numbered ? next_numbered_key() : take_until('\t', line)));
      append(values, to_text(line));
    }
    return own(PyTuple_Pack(2, keys.get(), values.get()));
  }

 private:
  static constexpr size_t AT_ONCE = 128;
  Object lines;
  std::string_view rest;
  bool is_numbered;
  std::string key;  // Its start, and room for a number.
  size_t number;

  std::string_view next_numbered_key() {
    char* end = key.data() + key.size();
    return {key.data(), size_t(std::to_chars(end - MOST_DIGITS, end, number++).ptr - key.data())};
  }
};

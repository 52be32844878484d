// Iterates over lines of UTF-8 that end in LF.
#pragma once

#include <algorithm>
#include <utility>

#include "mapping.h"

// Calls `on_line` for each line of the form ID:line, tab, text. A very long line comes in several
// stretches, cut at spaces, so that its words need little memory.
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

// Turns lines into the keys and values that a mapper gets.
class LineCutter {
 public:
  // Takes the lines, the prefix of each key, and the first line's number. If the prefix is None, a
  // line's key is its text before the first tab. If it is the class `int`, the key is the line's
  // offset, and the number is the first line's offset.
  explicit LineCutter(Arguments arguments)
      : lines(share(arguments.expect(3)[0])),
        name(share(arguments[1])),
        rest(bytes_of(lines.get())),
        number(to_size(arguments[2])),
        is_ascii(is_all_ascii(rest)) {}

  // Returns a list of keys and a list of values, or None after the last line. The lists are short,
  // so that they stay in the processor's cache.
  Object next(Arguments) {
    if (rest.empty()) return share(Py_None);
    Object keys = own(PyList_New(0));
    Object values = own(PyList_New(0));
    for (size_t count = 0; count < AT_ONCE && !rest.empty(); count++) {
      std::string_view line = take_until('\n', rest);
      append(keys,
             is_numbered() ? Record::numbered_key(bytes_of(name.get()), number++) : key_of(line));
      append(values, text(line));
    }
    return own(PyTuple_Pack(2, keys.get(), values.get()));
  }

  // Takes the arguments of a `MapLoop`, maps all the lines, and returns their number.
  Object map(Arguments arguments) {
    MapLoop loop(arguments.expect(3));
    Py_XSETREF(loop.record.name, Py_NewRef(name.get()));
    loop.record.first_line = number;
    while (!rest.empty()) {
      std::string_view line = take_until('\n', rest);
      Object key = is_numbered() ? nullptr : key_of(line);
      loop.give(std::move(key), text(line));
    }
    return loop.given();
  }

 private:
  static constexpr size_t AT_ONCE = 128;
  Object lines;
  Object name;
  std::string_view rest;
  size_t number;
  bool is_ascii;

  bool has_offsets() const { return name.get() == reinterpret_cast<PyObject*>(&PyLong_Type); }
  bool is_numbered() const { return name.get() != Py_None && !has_offsets(); }

  // Makes the key of a line that is not numbered, and leaves the line's value in `line`.
  Object key_of(std::string_view& line) {
    if (!has_offsets()) return text(take_until('\t', line));
    return own(PyLong_FromSize_t(std::exchange(number, number + line.size() + 1)));
  }

  Object text(std::string_view utf8) const { return is_ascii ? known_ascii(utf8) : to_text(utf8); }
};

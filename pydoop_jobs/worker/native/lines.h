// Reads the lines that readers/books.py has checked: ID:line, a tab, the text and a line end.
#pragma once

#include <algorithm>

#include "python.h"

// A very long line comes in several stretches, cut at spaces, so that its words need little memory.
template <class OnLine>
void each_keyed_line(PyObject* bytes, OnLine on_line) {
  constexpr size_t STRETCH = 64 << 10;
  for (std::string_view rest = bytes_of(bytes); !rest.empty();) {
    size_t end = rest.find('\n'), tab = rest.find('\t');
    require(end != rest.npos && tab < end, PyExc_ValueError, "a line lacks its key or its end");
    std::string_view line = rest.substr(0, end);
    for (size_t start = tab + 1, cut; start < end; start = cut) {
      cut = std::min(line.find_first_of(" \t", start + STRETCH), end);
      on_line(line.substr(0, tab), line.substr(start, cut - start));
    }
    rest.remove_prefix(end + 1);
  }
}

// Cuts each line at its first tab. Gives the list of the keys, and the list of the values.
inline Object cut_at_tabs(Arguments arguments) {
  Object keys = own(PyList_New(0)), values = own(PyList_New(0));
  for (std::string_view rest = bytes_of(arguments.expect(1)[0]); !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n')), key = line.substr(0, line.find('\t'));
    check(PyList_Append(keys.get(), to_text(key).get()) == 0);
    check(PyList_Append(values.get(), to_text(line.substr(std::min(key.size() + 1, line.size()))).get()) == 0);
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return own(PyTuple_Pack(2, keys.get(), values.get()));
}

// A pair's line, where its text can be read back as the same pair. Otherwise None.
inline Object plain_line(Arguments arguments) {
  Object fields[2];
  std::string_view texts[2];
  size_t count = arguments.expect(2)[1] == Py_None ? 1 : 2, total = 0;
  for (size_t at = 0; at < count; at++) {
    fields[at] = own(PyObject_Str(arguments[at]));
    Py_ssize_t size;
    const char* utf8 = PyUnicode_AsUTF8AndSize(fields[at].get(), &size);
    if (!utf8) return PyErr_Clear(), share(Py_None);
    std::string_view text = texts[at] = {utf8, size_t(size)};
    if (text.find('\n') != text.npos || text.find('\r') != text.npos || (!at && text.find('\t') != text.npos)) return share(Py_None);
    total += size + 1;
  }
  Object line = own(PyBytes_FromStringAndSize(nullptr, total));
  char* out = PyBytes_AS_STRING(line.get());
  for (size_t at = 0; at < count; at++) {
    out = std::copy(texts[at].begin(), texts[at].end(), out);
    *out++ = at + 1 < count ? '\t' : '\n';
  }
  return line;
}

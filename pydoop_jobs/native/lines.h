// Reads the lines that readers/books.py has checked: ID:line, a tab, the text and a line end.
#pragma once

#include "python.h"

template <class OnLine>
void each_keyed_line(PyObject* bytes, OnLine on_line) {
  for (std::string_view rest = bytes_of(bytes); !rest.empty();) {
    size_t end = rest.find('\n'), tab = rest.find('\t');
    require(end != rest.npos && tab < end, PyExc_ValueError, "a line lacks its key or its end");
    on_line(rest.substr(0, tab), rest.substr(tab + 1, end - tab - 1));
    rest.remove_prefix(end + 1);
  }
}

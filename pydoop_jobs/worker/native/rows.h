// From a table's columns to the rows that a mapper gets.
#pragma once

#include <vector>

#include "mapping.h"

// One column: a list of its values, or else the offsets and the UTF-8 of an Arrow array of text.
class Column {
 public:
  Object name;

  Column(PyObject* name, PyObject* given, size_t rows) : name(share(name)), given(share(given)) {
    if (PyList_CheckExact(given)) return;
    require(PyTuple_Check(given) && PyTuple_GET_SIZE(given) == 2, PyExc_TypeError, "no column");
    offsets = bytes_of(PyTuple_GET_ITEM(given, 0));
    letters = bytes_of(PyTuple_GET_ITEM(given, 1));
    require(offsets.size() > rows * sizeof(int32_t), PyExc_ValueError, "too few offsets");
    is_ascii = is_all_ascii(letters);
  }

  Object cell(size_t row) {
    if (offsets.empty()) {
      PyObject* value = PyList_GetItem(given.get(), row);
      check(value);
      return share(value);
    }
    int32_t ends[2];
    std::memcpy(ends, offsets.data() + row * sizeof(int32_t), sizeof ends);
    std::string_view utf8 = letters.substr(ends[0], ends[1] - ends[0]);
    return is_ascii ? known_ascii(utf8)
                    : own(PyUnicode_DecodeUTF8(utf8.data(), utf8.size(), nullptr));
  }

 private:
  Object given;
  std::string_view offsets;
  std::string_view letters;
  bool is_ascii = false;
};

// Makes a dict for each row, only when that is wanted, so that it stays in the processor's cache.
class RowMaker {
 public:
  // Takes a dict of columns, and their length.
  explicit RowMaker(Arguments arguments) : count(to_size(arguments.expect(2)[1])) {
    require(PyDict_CheckExact(arguments[0]), PyExc_TypeError, "a dict was expected");
    PyObject* name;
    PyObject* column;
    for (Py_ssize_t place = 0; PyDict_Next(arguments[0], &place, &name, &column);) {
      columns.emplace_back(name, column, count);
      check(PyDict_SetItem(blank.get(), name, Py_None) == 0);
    }
  }

  // Gives the next row, or None after the last.
  Object next(Arguments) {
    if (made == count) return share(Py_None);
    Object row = own(PyDict_Copy(blank.get()));  // It then has its keys, and need not grow.
    for (Column& column : columns) {
      check(PyDict_SetItem(row.get(), column.name.get(), column.cell(made).get()) == 0);
    }
    made++;
    return row;
  }

 private:
  size_t count;
  size_t made = 0;
  std::vector<Column> columns;
  Object blank = own(PyDict_New());
};

// Turns a table's columns into the rows that a mapper gets.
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

  Object cell(size_t row) const {
    if (offsets.empty()) {
      PyObject* value = PyList_GetItem(given.get(), row);
      check(value);
      return share(value);
    }
    std::string_view utf8 = text(row);
    return is_ascii ? known_ascii(utf8)
                    : own(PyUnicode_DecodeUTF8(utf8.data(), utf8.size(), nullptr));
  }

  // Tries to make an earlier row's cell serve for this row, and returns whether it did. Python
  // itself writes over a string on the same terms: one reference, and no hash yet.
  bool reuse(PyObject* earlier, size_t row) const {
    if (!is_ascii || !PyUnicode_CheckExact(earlier) || !PyUnicode_IS_COMPACT_ASCII(earlier)) {
      return false;
    }
    std::string_view wanted = text(row);
    auto header = reinterpret_cast<PyASCIIObject*>(earlier);
    char* data = static_cast<char*>(PyUnicode_DATA(earlier));
    if (size_t(header->length) != wanted.size()) return false;
    if (Py_REFCNT(earlier) > 1 || header->hash != -1)
      return wanted.compare({data, wanted.size()}) == 0;
#if PY_VERSION_HEX < 0x030C0000
    if (header->wstr) return false;  // An old extension has asked for a wide copy.
#endif
    wanted.copy(data, wanted.size());
    return true;
  }

 private:
  Object given;
  std::string_view offsets;
  std::string_view letters;
  bool is_ascii = false;

  std::string_view text(size_t row) const {
    int32_t ends[2];
    std::memcpy(ends, offsets.data() + row * sizeof(int32_t), sizeof ends);
    return letters.substr(ends[0], ends[1] - ends[0]);
  }
};

// Makes each row's dict only when it is wanted, so that it stays in the processor's cache. A dict
// that the mapper has let go of is filled again, which spares most cells a new string.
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

  // Returns the next row, or None after the last.
  Object next(Arguments) {
    if (made == count) return share(Py_None);
    Object& row = recent[made % std::size(recent)];
    bool is_reused = row && Py_REFCNT(row.get()) == 1 && find_cells(row.get());
    if (!is_reused)
      row = own(PyDict_Copy(blank.get()));  // The copy has its keys already, and need not grow.
    for (size_t at = 0; at < columns.size(); at++) {
      const Column& column = columns[at];
      if (is_reused && column.reuse(cells[at], made)) continue;
      check(PyDict_SetItem(row.get(), column.name.get(), column.cell(made).get()) == 0);
    }
    made++;
    return share(row.get());
  }

 private:
  size_t count;
  size_t made = 0;
  std::vector<Column> columns;
  Object blank = own(PyDict_New());
  Object recent[2];  // The context still holds the latest row while the next is made.
  std::vector<PyObject*> cells;

  // Puts a row's values in `cells`. Returns false if the mapper has changed the keys or their
  // order.
  bool find_cells(PyObject* row) {
    if (size_t(PyDict_GET_SIZE(row)) != columns.size()) return false;
    cells.resize(columns.size());
    Py_ssize_t place = 0;
    for (size_t at = 0; at < columns.size(); at++) {
      PyObject* name;
      PyDict_Next(row, &place, &name, &cells[at]);
      if (name != columns[at].name.get()) return false;
    }
    return true;
  }
};

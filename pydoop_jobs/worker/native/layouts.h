// The C++ view of worker/object_layouts.py, which explains layouts.
#pragma once

#include "python.h"

// A view of one Python `Layout` tuple, which the caller keeps alive.
class Layout {
 public:
  enum Style { PICKLED, ATTRIBUTES, SLOTS, ENTRIES, ARRAY, STATE };

  explicit Layout(PyObject* fields) : fields(fields) {}

  Style style() const { return Style(PyLong_AsLong(field(0))); }
  PyTypeObject* kind() const { return reinterpret_cast<PyTypeObject*>(field(1)); }
  PyObject* detail() const { return field(2); }
  PyObject* split() const { return field(3); }
  PyObject* build() const { return field(4); }

  Py_ssize_t name_count() const { return PyTuple_GET_SIZE(detail()); }
  PyObject* name(Py_ssize_t at) const { return PyTuple_GET_ITEM(detail(), at); }

  bool fits(PyObject* value) const {
    if (Py_TYPE(value) != kind()) return false;
    if (style() == ATTRIBUTES) return has_names(attributes_of(value).get());
    return style() != ARRAY || dtype_of(value).get() == detail();
  }

  static Object attributes_of(PyObject* value) {
    return own(PyObject_GenericGetDict(value, nullptr));
  }

 private:
  PyObject* fields;

  PyObject* field(int at) const { return PyTuple_GET_ITEM(fields, at); }

  static Object dtype_of(PyObject* array) {
    static PyObject* name = PyUnicode_InternFromString("dtype");
    return own(PyObject_GetAttr(array, name));
  }

  bool has_names(PyObject* attributes) const {
    if (PyDict_GET_SIZE(attributes) != name_count()) return false;
    PyObject* found;
    for (Py_ssize_t at = 0, place = 0; PyDict_Next(attributes, &place, &found, nullptr); at++) {
      if (found == name(at)) continue;
      if (!PyUnicode_CheckExact(found) || PyUnicode_Compare(found, name(at))) return false;
    }
    return true;
  }
};

// A view of the process's Python `SentLayouts`.
class SentLayouts {
 public:
  explicit SentLayouts(PyObject* sent)
      : sent(share(sent)), list(own(PyObject_GetAttrString(sent, "layouts"))) {}

  PyObject* by_number() const { return list.get(); }
  Layout operator[](Py_ssize_t number) const { return Layout(PyList_GET_ITEM(list.get(), number)); }
  Object header() const { return own(PyObject_GetAttrString(sent.get(), "header")); }

  // Returns the number of the object's layout, which may be new, or nothing if the list is full.
  std::optional<Py_ssize_t> number_of(PyObject* value) const {
    for (Py_ssize_t number = 0; number < MOST; number++) {
      if (number == PyList_GET_SIZE(list.get())) {
        own(PyObject_CallMethod(sent.get(), "add", "(O)", value));
      }
      if ((*this)[number].fits(value)) return number;
    }
    return {};
  }

 private:
  static constexpr Py_ssize_t MOST = 16;  // Each layout makes every block's header longer.
  Object sent;
  Object list;
};

// The bytes of a NumPy array, if they lie in C's order and may be written.
struct ArrayBytes : Py_buffer {
  bool is_plain;

  explicit ArrayBytes(PyObject* array)
      : is_plain(PyObject_GetBuffer(array, this, PyBUF_ND | PyBUF_WRITABLE) == 0) {
    if (!is_plain) PyErr_Clear();
  }
  ArrayBytes(const ArrayBytes&) = delete;
  ~ArrayBytes() {
    if (is_plain) PyBuffer_Release(this);
  }
};

// Values as bytes: a tag, then what the tag needs. Stored results hold these, so no tag may change.
//
//   N None   T True   F False   I an integer, zigzag   D a double, little-endian
//   A ASCII, U UTF-8, B bytes, P a pickle: a length, then the bytes
//   ( tuple, [ list, { dict: a count, then the items
//
// Only the shuffle has these:
//   Y a date, Z a datetime with no zone: their fields, as integers
//   R the number of a layout, then the contents that the layout calls for
#pragma once

#include <algorithm>
#include <cmath>

#include "buffer.h"
#include "layouts.h"

// Encodes Python values as bytes.
class Encoder {
 public:
  // With `layouts`, even `write_plain` may run Python code.
  explicit Encoder(Buffer& out, const SentLayouts* layouts = nullptr)
      : out(out), layouts(layouts) {}

  // An encoder for the shuffle that never runs Python code.
  static Encoder without_layouts(Buffer& out) {
    Encoder encoder(out);
    encoder.is_for_shuffle = true;
    return encoder;
  }

  // Writes a value. One that has no tag is pickled with `dumps`.
  void write(PyObject* value, PyObject* dumps) {
    if (write_plain(value)) return;
    Object pickled = call(dumps, share(value));
    write_sized('P', bytes_of(pickled.get()));
  }

  // Writes a value that needs no pickle. Otherwise it writes nothing, and returns false.
  bool write_plain(PyObject* value) {
    size_t start = out.size;
    if (plain(value, 0)) return true;
    out.size = start;
    return false;
  }

  // Works like `write_plain`, and also returns false for a value that cannot be a key.
  bool write_plain_key(PyObject* key) { return write_plain(key) && is_fit_for_key; }

 private:
  static constexpr int DEEPEST = 4;
  Buffer& out;
  const SentLayouts* layouts;
  // The containers seen so far. Only a pickle can say that a list is in a value twice.
  PyObject* met[8];
  size_t mutables = 0;
  bool is_fit_for_key = true;
  bool is_for_shuffle = layouts;

  void write_sized(char tag, std::string_view bytes) {
    out.put(tag);
    out.put_sized(bytes);
  }

  bool is_new(PyObject* container) {
    is_fit_for_key = false;
    if (mutables == std::size(met) || std::count(met, met + mutables, container)) return false;
    met[mutables++] = container;
    return true;
  }

  bool plain(PyObject* value, int depth) {
    if (PyLong_CheckExact(value)) {
      int overflow;
      long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
      out.put('I');
      out.put_number(uint64_t(number) << 1 ^ uint64_t(number >> 63));
      return !overflow;
    }
    if (PyUnicode_CheckExact(value)) {
      std::optional<std::string_view> utf8 = utf8_of(value);
      if (utf8) write_sized(PyUnicode_IS_ASCII(value) ? 'A' : 'U', *utf8);
      return utf8.has_value();
    }
    if (PyFloat_CheckExact(value)) {
      double number = PyFloat_AS_DOUBLE(value);
      is_fit_for_key &= !std::isnan(number);
      out.put('D');
      out.put({reinterpret_cast<char*>(&number), sizeof number});
      return true;
    }
    if (PyBytes_CheckExact(value)) {
      write_sized('B', bytes_of(value));
      return true;
    }
    if (PyBool_Check(value)) {
      out.put(value == Py_True ? 'T' : 'F');
      return true;
    }
    if (value == Py_None) {
      is_fit_for_key = false;
      out.put('N');
      return true;
    }
    if (is_for_shuffle && PyDate_CheckExact(value)) {
      write_day('Y', value);
      return true;
    }
    if (is_for_shuffle && PyDateTime_CheckExact(value)) return moment(value);
    return depth <= DEEPEST && container(value, depth + 1);
  }

  void write_day(char tag, PyObject* day) {
    out.put(tag);
    out.put_number(PyDateTime_GET_YEAR(day));
    out.put(PyDateTime_GET_MONTH(day));
    out.put(PyDateTime_GET_DAY(day));
  }

  bool moment(PyObject* value) {
    if (PyDateTime_DATE_GET_TZINFO(value) != Py_None || PyDateTime_DATE_GET_FOLD(value))
      return false;
    write_day('Z', value);
    out.put(PyDateTime_DATE_GET_HOUR(value));
    out.put(PyDateTime_DATE_GET_MINUTE(value));
    out.put(PyDateTime_DATE_GET_SECOND(value));
    out.put_number(PyDateTime_DATE_GET_MICROSECOND(value));
    return true;
  }

  bool container(PyObject* value, int depth) {
    if (PyTuple_CheckExact(value)) return items('(', value, depth);
    if (PyList_CheckExact(value)) return is_new(value) && items('[', value, depth);
    if (PyDict_CheckExact(value)) {
      out.put('{');
      return is_new(value) && entries(value, depth);
    }
    return layouts && is_new(value) && by_layout(value, depth);
  }

  // Writes a container's items. An item may run Python, and so let another thread change the
  // container.
  bool items(char tag, PyObject* sequence, int depth) {
    Py_ssize_t count = PySequence_Fast_GET_SIZE(sequence);
    out.put(tag);
    out.put_number(count);
    for (Py_ssize_t at = 0; at < count; at++) {
      if (!plain(share(PySequence_Fast_GET_ITEM(sequence, at)).get(), depth)) return false;
      if (PySequence_Fast_GET_SIZE(sequence) != count) return false;
    }
    return true;
  }

  bool entries(PyObject* dict, int depth) {
    Py_ssize_t left = PyDict_GET_SIZE(dict);
    out.put_number(left);
    PyObject* name;
    PyObject* item;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, &item); left--) {
      Object kept = share(item);
      if (!plain(share(name).get(), depth) || !plain(kept.get(), depth)) return false;
    }
    return left == 0;
  }

  bool by_layout(PyObject* value, int depth) {
    std::optional<Py_ssize_t> number = layouts->number_of(value);
    if (!number) return false;
    Layout layout = (*layouts)[*number];
    out.put('R');
    out.put(*number);
    switch (layout.style()) {
      case Layout::ATTRIBUTES:
        return attributes(layout, Layout::attributes_of(value).get(), depth);
      case Layout::SLOTS:
        return slots(layout, value, depth);
      case Layout::ENTRIES:
        return entries(value, depth);
      case Layout::ARRAY:
        return array(value);
      case Layout::STATE: {
        Object state = call(layout.split(), share(value));
        return state.get() != Py_None && plain(state.get(), depth);
      }
      default:
        return false;
    }
  }

  bool attributes(Layout layout, PyObject* dict, int depth) {
    Py_ssize_t left = layout.name_count();
    PyObject* item;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, nullptr, &item); left--) {
      if (!plain(share(item).get(), depth)) return false;
    }
    return left == 0;
  }

  bool slots(Layout layout, PyObject* value, int depth) {
    for (Py_ssize_t at = 0; at < layout.name_count(); at++) {
      Object item(PyObject_GenericGetAttr(value, layout.name(at)));
      if (!item) PyErr_Clear();  // The slot has not been set.
      if (!item || !plain(item.get(), depth)) return false;
    }
    return true;
  }

  bool array(PyObject* value) {
    ArrayBytes bytes(value);
    if (!bytes.is_plain) return false;
    out.put_number(bytes.ndim);
    for (int axis = 0; axis < bytes.ndim; axis++) out.put_number(bytes.shape[axis]);
    out.put({static_cast<char*>(bytes.buf), size_t(bytes.len)});
    return true;
  }
};

// The Python objects with which the decoder rebuilds values that have no tag.
struct Loads {
  PyObject* pickle;
  PyObject* layouts = nullptr;  // The layouts, indexed by their numbers.
};

// Decodes values, one after the other.
class Decoder : public ByteReader {
 public:
  using ByteReader::ByteReader;

  Object read(Loads loads, int depth = 0) {
    switch (char tag = byte()) {
      case 'A':
        return ascii_text(sized());
      case 'U':
        return to_text(sized());
      case 'B':
        return to_bytes(sized());
      case 'P':
        return call(loads.pickle, to_bytes(sized()));
      case 'R':
        return by_layout(loads, depth + 1);
      case 'Y':
      case 'Z':
        return day_or_moment(tag);
      case 'N':
        return share(Py_None);
      case 'T':
        return share(Py_True);
      case 'F':
        return share(Py_False);
      case 'I': {
        uint64_t zigzag = number();
        return own(PyLong_FromLongLong(zigzag >> 1 ^ -(zigzag & 1)));
      }
      case 'D': {
        double number;
        std::memcpy(&number, take(sizeof number).data(), sizeof number);
        return own(PyFloat_FromDouble(number));
      }
      default:
        return container(tag, loads, depth);
    }
  }

 private:
  static constexpr int DEEPEST = 8;

  Object day_or_moment(char tag) {
    int year = number();
    int month = byte();
    int day = byte();
    if (tag == 'Y') return own(PyDate_FromDate(year, month, day));
    int hour = byte();
    int minute = byte();
    int second = byte();
    return own(PyDateTime_FromDateAndTime(year, month, day, hour, minute, second, number()));
  }

  Object by_layout(Loads loads, int depth) {
    require_whole(loads.layouts && depth < DEEPEST);
    Object fields = own(PyObject_GetItem(loads.layouts, own(PyLong_FromLong(byte())).get()));
    Layout layout(fields.get());
    switch (layout.style()) {
      case Layout::ENTRIES:
        return with_entries(blank(PyDict_Type, layout), number(), loads, depth);
      case Layout::ARRAY:
        return array(layout);
      case Layout::STATE:
        return call(layout.build(), read(loads, depth));
      default:
        return with_attributes(blank(PyBaseObject_Type, layout), layout, loads, depth);
    }
  }

  // Makes an object of the layout's class as `base.__new__` does, without calling `__init__`.
  static Object blank(PyTypeObject& base, Layout layout) {
    static PyObject* no_arguments = PyTuple_New(0);
    return own(base.tp_new(layout.kind(), no_arguments, nullptr));
  }

  Object with_attributes(Object made, Layout layout, Loads loads, int depth) {
    for (Py_ssize_t at = 0; at < layout.name_count(); at++) {
      check(PyObject_GenericSetAttr(made.get(), layout.name(at), read(loads, depth).get()) == 0);
    }
    return made;
  }

  Object with_entries(Object dict, size_t count, Loads loads, int depth) {
    for (size_t at = 0; at < count; at++) {
      Object name = read(loads, depth);
      Object item = read(loads, depth);
      check(PyDict_SetItem(dict.get(), name.get(), item.get()) == 0);
    }
    return dict;
  }

  Object array(Layout layout) {
    size_t axes = number();
    Object shape = own(PyTuple_New(axes));
    for (size_t axis = 0; axis < axes; axis++) {
      PyTuple_SET_ITEM(shape.get(), axis, own(PyLong_FromSize_t(number())).release());
    }
    Object made = call(layout.build(), shape, share(layout.detail()));
    ArrayBytes bytes(made.get());
    require_whole(bytes.is_plain);
    take(bytes.len).copy(static_cast<char*>(bytes.buf), bytes.len);
    return made;
  }

  Object container(char tag, Loads loads, int depth) {
    size_t count = number();
    require_whole(count <= rest.size() && depth < DEEPEST);
    if (tag == '{') return with_entries(own(PyDict_New()), count, loads, depth + 1);
    require_whole(tag == '(' || tag == '[');
    Object made = own(tag == '(' ? PyTuple_New(count) : PyList_New(count));
    for (size_t at = 0; at < count; at++) {
      Object item = read(loads, depth + 1);
      PySequence_Fast_ITEMS(made.get())[at] = item.release();
    }
    return made;
  }
};

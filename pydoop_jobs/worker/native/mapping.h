// The loop that calls a job's `map` for each record.
#pragma once

#include <structmember.h>

#include <charconv>

#include "python.h"

// The base class of a mapper's context, which has its `key` and `value`. Most mappers never read a
// key such as `NAME:line`, so that is made only when it is read.
struct Record {
  PyObject head;
  PyObject* key;  // Null until it is read, when it is made from `name` and `first_line`.
  PyObject* value;
  PyObject* emit;     // Python finds a member sooner than an entry of `__dict__`.
  PyObject* name;     // The bytes that start the key, or a function that raises.
  size_t first_line;  // The number of the batch's first line.
  Py_ssize_t index;   // The index of the record in its batch.

  static inline PyTypeObject* type;

  static Record& of(PyObject* context) {
    require(PyObject_TypeCheck(context, type), PyExc_TypeError, "a context was expected");
    return *reinterpret_cast<Record*>(context);
  }

  // Moves to the next record. `next_key` is null for a key that is made only when it is read.
  void set(Object next_key, Object next_value) {
    Py_XSETREF(key, next_key.release());
    Py_XSETREF(value, next_value.release());
  }

  static Object numbered_key(std::string_view name, size_t line) {
    char digits[MOST_DIGITS];
    char* end = std::to_chars(digits, digits + MOST_DIGITS, line).ptr;
    static std::string key;  // This can be shared, since nothing here lets another thread run.
    key.assign(name).append(digits, end);
    return ascii_text(key);
  }

  static PyObject* get_key(PyObject* object, void*) {
    Record& self = *reinterpret_cast<Record*>(object);
    return guarded([&] {
      if (self.key) return share(self.key);
      if (!self.name) return share(Py_None);
      if (!PyBytes_Check(self.name)) return call(self.name);
      self.key = numbered_key(bytes_of(self.name), self.first_line + self.index).release();
      return share(self.key);
    });
  }

  static int set_key(PyObject* object, PyObject* key, void*) {
    Py_XSETREF(reinterpret_cast<Record*>(object)->key, Py_NewRef(key ? key : Py_None));
    return 0;
  }

  static void release(PyObject* object) {
    Record& self = *reinterpret_cast<Record*>(object);
    PyTypeObject* own_type = Py_TYPE(object);
    Py_XDECREF(self.key);
    Py_XDECREF(self.value);
    Py_XDECREF(self.emit);
    Py_XDECREF(self.name);
    own_type->tp_free(object);
    Py_DECREF(own_type);
  }

  static bool define() {
    static PyMemberDef members[] = {
        {"value", T_OBJECT_EX, offsetof(Record, value), 0, nullptr},
        {"emit", T_OBJECT_EX, offsetof(Record, emit), 0, nullptr},
        {"record_index", T_PYSSIZET, offsetof(Record, index), READONLY, nullptr},
        {},
    };
    static PyGetSetDef properties[] = {{"key", get_key, set_key, nullptr, nullptr}, {}};
    static PyType_Slot slots[] = {
        {Py_tp_members, members},
        {Py_tp_getset, properties},
        {Py_tp_new, (void*)PyType_GenericNew},
        {Py_tp_dealloc, (void*)release},
        {},
    };
    constexpr unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE;
    static PyType_Spec spec = {"pydoop_jobs_native.Record", sizeof(Record), 0, flags, slots};
    type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
    return type != nullptr;
  }
};

// Calls a mapper for one record after another.
class MapLoop {
 public:
  Record& record;

  // Takes the context, `map`, and the function to call if `map` returns anything but None.
  explicit MapLoop(Arguments arguments)
      : record(Record::of(arguments[0])), map(arguments[1]), check_returned(arguments[2]) {}

  void give(Object key, Object value) {
    record.index = count++;
    record.set(std::move(key), std::move(value));
    // The spare slot lets a bound method put `self` first.
    PyObject* arguments[] = {nullptr, &record.head};
    Object returned =
        own(PyObject_Vectorcall(map, arguments + 1, 1 | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr));
    if (returned.get() != Py_None) call(check_returned, returned);
  }

  Object given() const { return own(PyLong_FromSsize_t(count)); }

 private:
  PyObject* map;
  PyObject* check_returned;
  Py_ssize_t count = 0;
};

// Takes the arguments of a `MapLoop` and an iterable of pairs. Maps them, and returns their number.
inline Object map_pairs(Arguments arguments) {
  MapLoop loop(arguments.expect(4));
  Object pairs = own(PyObject_GetIter(arguments[3]));
  while (Object pair{PyIter_Next(pairs.get())}) {
    if (!PyTuple_CheckExact(pair.get())) pair = own(PySequence_Tuple(pair.get()));
    require(PyTuple_GET_SIZE(pair.get()) == 2, PyExc_ValueError, "a record is a key and a value");
    Object key = share(PyTuple_GET_ITEM(pair.get(), 0));
    Object value = share(PyTuple_GET_ITEM(pair.get(), 1));
    pair.reset();  // So that `zip` can use the tuple again.
    loop.give(std::move(key), std::move(value));
  }
  check(!PyErr_Occurred());
  return loop.given();
}

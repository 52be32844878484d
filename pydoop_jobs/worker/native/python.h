// Python's C API with owned references, and with exceptions in place of error codes.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

struct Raised {};  // A Python exception is set.

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

inline void check(bool succeeded) {
  if (!succeeded) throw Raised();
}

inline Object own(PyObject* made) {
  check(made);
  return Object(made);
}

inline Object share(PyObject* object) { return Object(Py_NewRef(object)); }

inline void require(bool condition, PyObject* kind, const char* message) {
  if (!condition) PyErr_SetString(kind, message);
  check(condition);
}

inline std::string_view bytes_of(PyObject* bytes) {
  require(PyBytes_Check(bytes), PyExc_TypeError, "bytes were expected");
  return {PyBytes_AS_STRING(bytes), size_t(PyBytes_GET_SIZE(bytes))};
}

inline size_t to_size(PyObject* number) {
  size_t size = PyLong_AsSize_t(number);
  check(!PyErr_Occurred());
  return size;
}

inline Object to_text(std::string_view utf8) {
  return own(PyUnicode_DecodeUTF8(utf8.data(), utf8.size(), "surrogatepass"));
}

// Other bytes would make a damaged string.
inline Object ascii_text(std::string_view letters) {
  uint8_t all = 0;
  for (char letter : letters) all |= letter;
  if (all > 127 || letters.size() < 2) return to_text(letters);
  Object text = own(PyUnicode_New(letters.size(), 127));
  std::memcpy(PyUnicode_DATA(text.get()), letters.data(), letters.size());
  return text;
}

inline Object to_bytes(std::string_view data) { return own(PyBytes_FromStringAndSize(data.data(), data.size())); }

template <class... Objects>
Object call(PyObject* function, const Objects&... arguments) {
  PyObject* items[] = {arguments.get()..., nullptr};
  return own(PyObject_Vectorcall(function, items, sizeof...(arguments), nullptr));
}

struct Arguments {
  PyObject* const* items;
  Py_ssize_t count;
  PyObject* names;  // Of the keyword arguments, or null.

  bool are(Py_ssize_t wanted) const { return count == wanted && !names; }

  Arguments expect(Py_ssize_t wanted) const {
    require(are(wanted), PyExc_TypeError, "wrong arguments");
    return *this;
  }

  PyObject* operator[](int at) const { return items[at]; }
};

template <class Work>
PyObject* guarded(Work work) {
  try {
    return work().release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& failure) {
    return PyErr_Format(PyExc_RuntimeError, "%s", failure.what());
  }
}

template <Object (*work)(Arguments)>
PyObject* entry(PyObject*, PyObject* const* items, Py_ssize_t count, PyObject* names) {
  return guarded([&] { return work({items, count, names}); });
}

using Entry = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*);

inline PyMethodDef method(const char* name, Entry function) {
  return {name, PyCFunction(reinterpret_cast<void*>(function)), METH_FASTCALL | METH_KEYWORDS, nullptr};
}

template <class State, Object (State::*work)(Arguments)>
Object bind(const Object& capsule) {
  Entry function = [](PyObject* self, PyObject* const* items, Py_ssize_t count, PyObject* names) {
    auto state = static_cast<State*>(PyCapsule_GetPointer(self, nullptr));
    return guarded([&] { return (state->*work)({items, count, names}); });
  };
  static PyMethodDef bound = method("method", function);
  return own(PyCFunction_New(&bound, capsule.get()));
}

// Makes a `State` from the arguments, and gives a tuple of some of its methods, which own it.
template <class State, Object (State::*... methods)(Arguments)>
Object make(Arguments arguments) {
  auto state = std::make_unique<State>(arguments);
  Object capsule = own(PyCapsule_New(state.get(), nullptr, [](PyObject* self) {
    delete static_cast<State*>(PyCapsule_GetPointer(self, nullptr));
  }));
  state.release();
  return own(PyTuple_Pack(sizeof...(methods), bind<State, methods>(capsule).get()...));
}

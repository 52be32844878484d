// Wraps Python's C API with owned references, and with exceptions in place of error codes.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <datetime.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct Raised {};  // Thrown when a Python exception has been set.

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

// Returns a string's UTF-8, or nothing if the string holds a surrogate.
inline std::optional<std::string_view> utf8_of(PyObject* text) {
  if (PyUnicode_IS_COMPACT_ASCII(text)) {
    return std::string_view(static_cast<char*>(PyUnicode_DATA(text)), PyUnicode_GET_LENGTH(text));
  }
  Py_ssize_t size;
  const char* utf8 = PyUnicode_AsUTF8AndSize(text, &size);
  if (utf8) return std::string_view(utf8, size);
  PyErr_Clear();
  return {};
}

inline void append(const Object& list, const Object& item) {
  check(PyList_Append(list.get(), item.get()) == 0);
}

// Raises RecursionError where the stack would overflow.
struct RecursionGuard {
  RecursionGuard() { check(Py_EnterRecursiveCall("") == 0); }
  ~RecursionGuard() { Py_LeaveRecursiveCall(); }
};

inline Object to_text(std::string_view utf8) {
  return own(PyUnicode_DecodeUTF8(utf8.data(), utf8.size(), "surrogatepass"));
}

inline bool is_all_ascii(std::string_view letters) {
  uint64_t all = 0;
  for (uint64_t eight; letters.size() >= sizeof eight; letters.remove_prefix(sizeof eight)) {
    std::memcpy(&eight, letters.data(), sizeof eight);
    all |= eight;
  }
  for (char letter : letters) all |= uint8_t(letter);
  return !(all & 0x8080808080808080);
}

// Makes a Python string from letters that the caller knows to be ASCII.
inline Object known_ascii(std::string_view letters) {
  if (letters.size() < 2) return to_text(letters);  // Python keeps one object for each of these.
  Object text = own(PyUnicode_New(letters.size(), 127));
  std::memcpy(PyUnicode_DATA(text.get()), letters.data(), letters.size());
  return text;
}

// Works like `to_text`, and is quicker for ASCII.
inline Object ascii_text(std::string_view letters) {
  return is_all_ascii(letters) ? known_ascii(letters) : to_text(letters);
}

inline Object to_bytes(std::string_view data) {
  return own(PyBytes_FromStringAndSize(data.data(), data.size()));
}

template <class... Objects>
Object call(PyObject* function, const Objects&... arguments) {
  PyObject* items[] = {arguments.get()..., nullptr};
  return own(PyObject_Vectorcall(function, items, sizeof...(arguments), nullptr));
}

struct Arguments {
  PyObject* const* items;
  Py_ssize_t count;
  PyObject* names;  // The names of the keyword arguments, or null.

  bool are(Py_ssize_t wanted) const { return count == wanted && !names; }

  Arguments expect(Py_ssize_t wanted) const {
    require(are(wanted), PyExc_TypeError, "wrong arguments");
    return *this;
  }

  PyObject* operator[](int at) const { return items[at]; }
};

// Calls `use` with the key and value of an `emit`. The Python function `parameters` handles keyword
// arguments and wrong calls.
template <class Use>
void with_pair(Arguments arguments, PyObject* parameters, Use use) {
  if (arguments.are(2)) return use(arguments[0], arguments[1]);
  Object both =
      own(PyObject_Vectorcall(parameters, arguments.items, arguments.count, arguments.names));
  use(PyTuple_GET_ITEM(both.get(), 0), PyTuple_GET_ITEM(both.get(), 1));
}

// Runs `work`, and turns any C++ exception into a Python exception.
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
  return {name, PyCFunction(reinterpret_cast<void*>(function)), METH_FASTCALL | METH_KEYWORDS,
          nullptr};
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

// Returns a tuple of some of an object's methods. The methods keep the object alive.
template <class State, Object (State::*... methods)(Arguments)>
Object methods_of(std::unique_ptr<State> state) {
  Object capsule = own(PyCapsule_New(state.get(), nullptr, [](PyObject* self) {
    delete static_cast<State*>(PyCapsule_GetPointer(self, nullptr));
  }));
  state.release();
  return own(PyTuple_Pack(sizeof...(methods), bind<State, methods>(capsule).get()...));
}

// Makes a `State` from the arguments, and returns a tuple of its methods.
template <class State, Object (State::*... methods)(Arguments)>
Object make(Arguments arguments) {
  return methods_of<State, methods...>(std::make_unique<State>(arguments));
}

constexpr size_t MOST_DIGITS = 20;  // The length of a 64-bit number, with its sign.

// Returns the text before a separator, and removes both from `rest`.
inline std::string_view take_until(char separator, std::string_view& rest) {
  std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

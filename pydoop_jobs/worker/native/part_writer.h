// The `context.emit` of a task that writes a part file. worker/parts.py sends the bytes to Hadoop.
#pragma once

#include "printing.h"
#include "typed_lines.h"

class PartWriter {
 public:
  // Takes the arguments that `Part.__init__` lists.
  explicit PartWriter(Arguments arguments)
      : form(Form(to_size(arguments.expect(7)[0]))),
        printer(share(arguments[1])),
        dumps(share(arguments[2])),
        limit(to_size(arguments[3])),
        flush(share(arguments[4])),
        parameters(share(arguments[5])),
        code_after_all(share(arguments[6])) {}

  Object emit(Arguments arguments) {
    with_pair(arguments, parameters.get(),
              [&](PyObject* key, PyObject* value) { add(key, value); });
    if (text.size + typed_lines.size + codes.size >= limit) call(flush.get());
    return share(Py_None);
  }

  // Takes the reducer's current key and its code, or None once the reducer is closing.
  Object start_group(Arguments arguments) {
    group = share(arguments.expect(2)[0]);
    group_key = share(arguments[1]);
    return share(Py_None);
  }

  // Empties the writer, and returns the fields of a `Batch`.
  Object drain(Arguments) {
    Object batch = own(Py_BuildValue("nOnOOOOOOO", count, taken(text).get(), plain_size,
                                     key_type.get(), value_type.get(), taken(typed_lines).get(),
                                     taken(code_sizes).get(), taken(line_sizes).get(),
                                     taken(codes).get(), keeps_keys ? Py_True : Py_False));
    count = 0;
    plain_size = 0;
    return batch;
  }

 private:
  enum Form { PAIRS, TYPED, CUSTOM };

  // One printed pair. It is printed apart from the batch, since printing may run Python, and so let
  // another thread emit.
  struct Draft {
    Buffer line;
    Buffer typed_line;
    Buffer scratch;
  };

  Form form;
  Object printer;  // For PAIRS, the function that prints a rarer type. For CUSTOM, a whole pair.
  Object dumps;    // None for a part of PAIRS whose types are not kept.
  size_t limit;
  Object flush;
  Object parameters;
  Object code_after_all;  // None for a map task's part, which has no order file.
  Object group = to_bytes("");
  Object group_key = share(Py_None);
  bool keeps_keys = true;
  std::unique_ptr<Draft> spare;

  size_t count = 0;
  Buffer text;
  Buffer typed_lines;
  Buffer code_sizes;
  Buffer line_sizes;
  Buffer codes;

  // While all pairs have the types of the first pair, their lines alone are enough to read them
  // back.
  bool is_all_plain = true;
  size_t plain_size = 0;
  Object key_type = share(Py_None);
  Object value_type = share(Py_None);

  static Object taken(Buffer& buffer) {
    return to_bytes({buffer.data, std::exchange(buffer.size, 0)});
  }

  static bool is_plain(PyObject* item) {
    return PyUnicode_CheckExact(item) || PyLong_CheckExact(item) || PyFloat_CheckExact(item);
  }

  void add(PyObject* key, PyObject* value) {
    std::unique_ptr<Draft> draft = spare ? std::move(spare) : std::make_unique<Draft>();
    draft->line.size = 0;
    draft->typed_line.size = 0;
    print(*draft, key, value);
    if (code_after_all.get() != Py_None) note_order(key, draft->line.size);
    text.put(draft->line.all());
    typed_lines.put(draft->typed_line.all());
    if (is_all_plain) plain_size = text.size;
    count++;
    spare = std::move(draft);
  }

  void print(Draft& draft, PyObject* key, PyObject* value) {
    if (form == TYPED) return put_typed_line(draft.line, draft.scratch, key, value, dumps.get());
    if (form == CUSTOM) {
      Object line = call(printer.get(), share(key), share(value));
      return draft.line.put(bytes_of(line.get()));
    }
    bool is_reversible = PairPrinter(draft.line, "\t", printer.get()).print(key, value);
    if (dumps.get() == Py_None) return;
    if (is_all_plain && is_reversible && has_the_plain_types(key, value)) return;
    put_typed_line(draft.typed_line, draft.scratch, key, value, dumps.get());
    is_all_plain = false;
  }

  bool has_the_plain_types(PyObject* key, PyObject* value) {
    auto type_of = [](PyObject* item) { return reinterpret_cast<PyObject*>(Py_TYPE(item)); };
    if (key_type.get() == Py_None && is_plain(key) && (is_plain(value) || value == Py_None)) {
      key_type = share(type_of(key));
      value_type = share(type_of(value));
    }
    return type_of(key) == key_type.get() && type_of(value) == value_type.get();
  }

  void note_order(PyObject* key, uint64_t line_size) {
    bool is_closing = group.get() == Py_None;
    Object code = is_closing ? call(code_after_all.get(), share(key)) : share(group.get());
    if (keeps_keys && key != group_key.get()) {
      keeps_keys = Py_TYPE(key) == Py_TYPE(group_key.get()) &&
                   PyObject_RichCompareBool(key, group_key.get(), Py_EQ) == 1;
      PyErr_Clear();  // A tuple may hold a NumPy array, whose comparison raises.
    }
    keeps_keys &= !is_closing;
    uint64_t code_size = bytes_of(code.get()).size();
    codes.put(bytes_of(code.get()));
    code_sizes.put({reinterpret_cast<char*>(&code_size), sizeof code_size});
    line_sizes.put({reinterpret_cast<char*>(&line_size), sizeof line_size});
  }
};

// Merges sorted runs, and gives each key with an iterator of its values.
#pragma once

#include <utility>
#include <vector>

#include "runs.h"

// Merges blocks, which arrive in the order of their first keys. It holds only the blocks that
// contain the least remaining key.
class Merge {
 public:
  // Takes a function that returns the next frames, or b"" after the last; `loads`;
  // `received_layouts`; the order of a key's values; and the function to call the first time that a
  // reducer goes through its values twice.
  explicit Merge(Arguments arguments)
      : order(arguments.expect(5)[3]),
        next_frames(share(arguments[0])),
        loads(share(arguments[1])),
        read_layouts(share(arguments[2])) {}

  const ValueOrder order;
  size_t bytes_merged = 0;  // The bytes of the frames, less those of groups not yet reached.

  // Returns the reader whose group comes next, or null after the last group.
  BlockReader* first() {
    if (!has_started) {
      has_started = true;
      coming = next_block();
    }
    while (coming && (heap.empty() || *coming < *heap.front())) {
      heap.push_back(std::move(coming));
      std::push_heap(heap.begin(), heap.end(), comes_later);
      coming = next_block();
    }
    return heap.empty() ? nullptr : heap.front().get();
  }

  // Skips the rest of the first reader's group.
  void next_group() {
    size_t unread = heap.front()->unread();
    if (heap.front()->next_group()) {
      bytes_merged += unread - heap.front()->unread();
    } else {
      heap.front() = std::move(heap.back());
      heap.pop_back();
    }
    restore_order();
  }

  // Puts the readers back in order, after the first reader has moved on.
  void restore_order() {
    for (size_t at = 0, child; (child = 2 * at + 1) < heap.size(); at = child) {
      if (child + 1 < heap.size() && *heap[child + 1] < *heap[child]) child++;
      if (!(*heap[child] < *heap[at])) break;
      std::swap(heap[at], heap[child]);
    }
  }

 private:
  using Reader = std::unique_ptr<BlockReader>;
  Object next_frames;
  Object loads;
  Object read_layouts;
  Object message;
  ByteReader frames;
  bool has_started = false;
  Reader coming;
  std::vector<Reader> heap;

  static bool comes_later(const Reader& one, const Reader& other) { return *other < *one; }

  Reader next_block() {
    if (frames.rest.empty()) {
      message = call(next_frames.get());
      frames = ByteReader(bytes_of(message.get()));
      if (frames.rest.empty()) return nullptr;
    }
    size_t before = frames.rest.size();
    frames.big_endian();               // Skip the reducer's number.
    frames.take(frames.big_endian());  // Skip the key that Hadoop sorted by.
    std::string_view block = frames.take(frames.big_endian());
    Object holder = share(message.get());
    // Copy a small block, so that it does not keep the whole message alive.
    if (2 * block.size() < bytes_of(message.get()).size()) {
      holder = to_bytes(block);
      block = bytes_of(holder.get());
    }
    auto reader = std::make_unique<BlockReader>(std::move(holder), block, loads.get(),
                                                read_layouts.get(), order);
    bytes_merged += before - frames.rest.size() - reader->unread();
    return reader;
  }
};

class Groups {
 public:
  size_t keys = 0;  // The number of keys so far.

  explicit Groups(Arguments arguments) : merge(arguments), on_second_pass(share(arguments[4])) {}

  // Returns the next key's code and the key, or None after the last key.
  Object next_key(Arguments) {
    while (reader) next_group();
    if (key) remember();
    key.reset();
    reader = merge.first();
    if (!reader) return share(Py_None);
    code_object = to_bytes(reader->code);
    code = bytes_of(code_object.get());
    key = reader->key();
    keys++;
    count = 0;
    has_ended = false;
    is_read_again = false;
    return own(PyTuple_Pack(2, code_object.get(), key.get()));
  }

  // Returns the current key's next value, or null after its last.
  Object next_value() {
    if (merge.order && reader) return next_sorted_value();
    for (; reader; next_group()) {
      if (Object value = reader->next_value()) return value;
    }
    has_ended = true;
    return nullptr;
  }

  void start_pass() {
    is_read_again |= has_ended;
    if (has_ended && on_second_pass) call(std::exchange(on_second_pass, nullptr).get());
  }

  // Returns whether a pass over the current key's values began after they were used up.
  Object was_read_again(Arguments) { return own(PyBool_FromLong(is_read_again)); }

  // Returns how many bytes of the frames have been gone through, for the task's progress.
  Object bytes_merged(Arguments) { return own(PyLong_FromSize_t(merge.bytes_merged)); }

  // Returns the numbers of keys and values so far, and (count, key) for the keys with most values.
  Object totals(Arguments) {
    Object most = own(PyList_New(0));
    for (auto& [count, key] : hottest) {
      append(most, own(Py_BuildValue("nO", count, key.get())));
    }
    return own(Py_BuildValue("nnO", keys, values, most.get()));
  }

 private:
  static constexpr size_t HOTTEST = 20;  // The same number as in sampling.py.
  Merge merge;
  Object on_second_pass;          // Null once it has been called.
  BlockReader* reader = nullptr;  // Null once the present key has no more groups.
  Object key;
  Object code_object;
  std::string_view code;
  bool has_ended = false;
  bool is_read_again = false;
  size_t count = 0;
  size_t values = 0;
  std::vector<std::pair<size_t, Object>> hottest;

  void next_group() {
    count += reader->count;
    values += reader->count;
    reader = nullptr;
    merge.next_group();
    find_reader();
  }

  void find_reader() {
    BlockReader* first = merge.first();
    reader = first && first->code == code ? first : nullptr;
  }

  Object next_sorted_value() {
    Object value = reader->take_coming();
    if (reader->look_ahead()) {
      merge.restore_order();
      find_reader();
    } else {
      next_group();
    }
    return value;
  }

  void remember() {
    if (hottest.size() == HOTTEST && count <= hottest.back().first) return;
    if (hottest.size() == HOTTEST) hottest.pop_back();
    auto is_cooler = [&](auto& hot) { return hot.first < count; };
    auto place = std::find_if(hottest.begin(), hottest.end(), is_cooler);
    hottest.emplace(place, count, share(key.get()));
  }
};

// `context.values`, as a Python iterator.
struct Values {
  PyObject head;
  PyObject* owner;
  Groups* groups;
  size_t key_number;
  bool has_ended;

  static inline PyTypeObject* type;

  // Returns an iterator of the current key's values. This is a method of `Groups`.
  static PyObject* of(PyObject* capsule, PyObject*) {
    Values* self = PyObject_New(Values, type);
    if (!self) return nullptr;
    self->owner = Py_NewRef(capsule);
    self->groups = static_cast<Groups*>(PyCapsule_GetPointer(capsule, nullptr));
    self->key_number = self->groups->keys;
    self->has_ended = false;
    return &self->head;
  }

  bool is_present() const { return key_number == groups->keys; }

  static PyObject* next(PyObject* object) {
    Values* self = reinterpret_cast<Values*>(object);
    if (self->has_ended) return nullptr;
    return guarded([&] {
      require(self->is_present(), PyExc_RuntimeError,
              "context.values was kept past its key: keep list(context.values) instead");
      Object value = self->groups->next_value();
      self->has_ended = !value;
      return value;
    });
  }

  static PyObject* iterate(PyObject* object) {
    Values* self = reinterpret_cast<Values*>(object);
    return guarded([&] {
      if (self->is_present()) self->groups->start_pass();
      return share(object);
    });
  }

  static void release(PyObject* object) {
    Py_DECREF(reinterpret_cast<Values*>(object)->owner);
    PyObject_Free(object);
    Py_DECREF(type);
  }

  static bool define() {
    static PyType_Slot slots[] = {
        {Py_tp_iter, (void*)iterate},
        {Py_tp_iternext, (void*)next},
        {Py_tp_dealloc, (void*)release},
        {},
    };
    constexpr unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    static PyType_Spec spec = {"context.values", sizeof(Values), 0, flags, slots};
    type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
    return type != nullptr;
  }
};

// Returns `next_key`, `totals`, `was_read_again`, `bytes_merged`, and the function that makes a
// key's `Values`.
inline Object make_groups(Arguments arguments) {
  static PyMethodDef values = {"values", Values::of, METH_NOARGS, nullptr};
  Object methods = make<Groups, &Groups::next_key, &Groups::totals, &Groups::was_read_again,
                        &Groups::bytes_merged>(arguments);
  PyObject* capsule = PyCFunction_GET_SELF(PyTuple_GET_ITEM(methods.get(), 0));
  Object last = own(PyTuple_Pack(1, own(PyCFunction_New(&values, capsule)).get()));
  return own(PySequence_Concat(methods.get(), last.get()));
}

// A key's code: bytes that sort as the key does. formats/keys.py has the rules, and the rarer
// types.
//
// Text and bytes are a tag, their bytes with 0xFF after each zero, and a zero. A tuple is a tag,
// its items' codes and a zero. A number is a tag for its sign, its binary exponent in four bytes,
// its leading bits in hexadecimal, and a zero; a negative one has all but the tag complemented.
#pragma once

#include <algorithm>
#include <cmath>

#include "buffer.h"

class KeyCoder {
 public:
  static constexpr char TEXT = 0x20;

  // `other` is a Python function that gives the code of any other type, or raises.
  KeyCoder(Buffer& out, PyObject* other) : out(out), other(other) {}

  void write(PyObject* key) {
    if (PyUnicode_Check(key)) {
      write_text(key);
    } else if (PyLong_Check(key)) {
      write_integer(key);
    } else if (PyTuple_Check(key)) {
      write_tuple(key);
    } else if (PyFloat_Check(key) && !std::isnan(PyFloat_AS_DOUBLE(key))) {
      write_float(PyFloat_AS_DOUBLE(key));
    } else if (PyBytes_Check(key)) {
      write_escaped(BYTES, bytes_of(key));
    } else {
      out.put(bytes_of(call(other, share(key)).get()));
    }
  }

  void write_utf8(std::string_view text) { write_escaped(TEXT, text); }

 private:
  enum Tag : char { MINUS_INFINITY = 0x10, NEGATIVE, ZERO, POSITIVE, PLUS_INFINITY };
  static constexpr char BYTES = 0x30;
  static constexpr char TUPLE = 0x40;
  static constexpr char END = 0;
  Buffer& out;
  PyObject* other;

  void write_text(PyObject* text) {
    if (std::optional<std::string_view> utf8 = utf8_of(text)) return write_utf8(*utf8);
    write_utf8(bytes_of(own(PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass")).get()));
  }

  void write_escaped(char tag, std::string_view bytes) {
    out.put(tag);
    for (size_t zero; (zero = bytes.find(END)) != bytes.npos; bytes.remove_prefix(zero + 1)) {
      out.put(bytes.substr(0, zero + 1));
      out.put('\xff');
    }
    out.put(bytes);
    out.put(END);
  }

  void write_tuple(PyObject* tuple) {
    RecursionGuard guard;
    out.put(TUPLE);
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(tuple); at++) write(PyTuple_GET_ITEM(tuple, at));
    out.put(END);
  }

  void write_integer(PyObject* integer) {
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (overflow) return write_huge(integer, overflow < 0);
    if (!number) return out.put(ZERO);
    uint64_t size = number < 0 ? -uint64_t(number) : number;
    int unused = __builtin_clzll(size);
    write_bits(number < 0, 64 - unused, size << unused);
  }

  void write_float(double number) {
    if (number == 0) return out.put(ZERO);
    if (std::isinf(number)) return out.put(number < 0 ? MINUS_INFINITY : PLUS_INFINITY);
    int exponent;
    double fraction = std::frexp(std::fabs(number), &exponent);
    write_bits(number < 0, exponent, uint64_t(std::ldexp(fraction, 64)));
  }

  // Writes a number from its sign, exponent and leading bits. The highest of the bits must be set.
  void write_bits(bool is_negative, int64_t exponent, uint64_t bits) {
    char digits[16];
    size_t count = 0;
    for (; bits; bits <<= 4) digits[count++] = "0123456789abcdef"[bits >> 60];
    write_number(is_negative, exponent, {digits, count});
  }

  void write_huge(PyObject* integer, bool is_negative) {
    Object size = own(PyNumber_Absolute(integer));
    size_t width = to_size(own(PyObject_CallMethod(size.get(), "bit_length", nullptr)).get());
    Object shift = own(PyLong_FromSize_t(-width % 4));
    Object hex = own(PyNumber_ToBase(own(PyNumber_Lshift(size.get(), shift.get())).get(), 16));
    std::string_view digits = utf8_of(hex.get())->substr(std::strlen("0x"));
    write_number(is_negative, width, digits.substr(0, digits.find_last_not_of('0') + 1));
  }

  void write_number(bool is_negative, int64_t exponent, std::string_view digits) {
    out.put(is_negative ? NEGATIVE : POSITIVE);
    size_t start = out.size;
    out.put_big_endian(exponent + (int64_t(1) << 31));
    out.put(digits);
    out.put(END);
    if (is_negative) {
      for (size_t at = start; at < out.size; at++) out.data[at] = ~out.data[at];
    }
  }
};

// Returns a key's code. Takes the key, and the Python function that encodes other types.
inline Object key_code(Arguments arguments) {
  Buffer out;
  KeyCoder(out, arguments.expect(2)[1]).write(arguments[0]);
  return to_bytes(out.all());
}

// The order that `sort_values` gives a key's values: by their codes, or by the codes of a function
// of them.
class ValueOrder {
 public:
  // Takes None for no order. Or else it takes the sort function or None, and the function that
  // encodes other types.
  explicit ValueOrder(PyObject* given) {
    if (given == Py_None) return;
    require(PyTuple_Check(given) && PyTuple_GET_SIZE(given) == 2, PyExc_TypeError, "no order");
    function = share(PyTuple_GET_ITEM(given, 0));
    other = share(PyTuple_GET_ITEM(given, 1));
  }

  explicit operator bool() const { return bool(other); }

  void write(Buffer& out, const Object& value) const {
    KeyCoder coder(out, other.get());
    coder.write(function.get() == Py_None ? value.get() : call(function.get(), value).get());
  }

 private:
  Object function;
  Object other;
};

// Packs a word's locations as integers of seven bits a byte. An even integer is twice the step to a
// later line of the same book. An odd integer starts a book: half of it is the length of the book's
// ID, and the ID and a line number follow.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "python.h"

struct Location {
  uint64_t book = UINT64_MAX;  // A number that stands for the book's ID.
  uint64_t line = 0;

  bool operator<(const Location& other) const {
    return book != other.book ? book < other.book : line < other.line;
  }
};

// Writes a packed list of locations.
class PackedList {
 public:
  const std::string& bytes() const { return packed; }

  // Adds a location, unless it equals the last one.
  void add(Location here, std::string_view id) {
    if (here.book != last.book || here.line < last.line) {
      put(id.size() << 1 | 1);
      packed += id;
      put(here.line);
    } else if (here.line > last.line) {
      put((here.line - last.line) << 1);
    }
    last = here;
  }

 private:
  Location last;
  std::string packed;

  void put(uint64_t number) {
    for (; number > 127; number >>= 7) packed += char(number | 128);
    packed += char(number);
  }
};

// Calls `on_book` with the ID that starts each run, and `on_line` with each line.
template <class OnBook, class OnLine>
void unpack(std::string_view packed, OnBook on_book, OnLine on_line) {
  auto take = [&packed] {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      require(!packed.empty() && shift < 64, PyExc_ValueError, "these are not packed locations");
      uint8_t byte = packed.front();
      packed.remove_prefix(1);
      number |= uint64_t(byte & 127) << shift;
      if (byte < 128) return number;
    }
  };
  for (uint64_t line = 0; !packed.empty(); on_line(line)) {
    uint64_t number = take();
    if (number & 1) {
      std::string_view id = packed.substr(0, number >> 1);
      packed.remove_prefix(id.size());
      on_book(id);
      line = take();
    } else {
      line += number >> 1;
    }
  }
}

// Returns a packed list as text such as `1:2, 1:5`.
inline Object print_locations(std::string_view packed) {
  std::string text;
  std::string prefix;
  size_t size = 0;
  text.reserve(12 * packed.size());
  auto on_book = [&](std::string_view id) { prefix.assign(", ").append(id) += ':'; };
  unpack(packed, on_book, [&](uint64_t line) {
    size_t needed = size + prefix.size() + MOST_DIGITS;
    if (needed > text.size()) text.resize(needed + 512);
    char* digits = std::copy(prefix.begin(), prefix.end(), &text[size]);
    size = std::to_chars(digits, digits + MOST_DIGITS, line).ptr - text.data();
  });
  return to_text(std::string_view(text.data(), size).substr(std::min<size_t>(size, 2)));
}

inline Object unpack_locations(Arguments arguments) {
  return print_locations(bytes_of(arguments.expect(1)[0]));
}

// Returns a location's ID and line, if both are plain numbers.
inline std::optional<std::pair<uint64_t, uint64_t>> numbers_in(std::string_view text) {
  const char* end = text.data() + text.size();
  uint64_t book;
  uint64_t line;
  auto [colon, bad_book] = std::from_chars(text.data(), end, book);
  if (bad_book != std::errc() || text[0] == '0' || colon == end || *colon != ':') return {};
  auto [after, bad_line] = std::from_chars(colon + 1, end, line);
  if (bad_line != std::errc() || (after != end && *after != ',')) return {};
  return std::pair(book, line);
}

// Takes printed lists of locations, and returns whether each ends before the next starts. It
// returns false if it cannot tell.
inline Object plainly_in_order(Arguments arguments) {
  Object lists = own(PySequence_Tuple(arguments.expect(1)[0]));
  std::optional<std::pair<uint64_t, uint64_t>> last;
  for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(lists.get()); at++) {
    PyObject* list = PyTuple_GET_ITEM(lists.get(), at);
    if (!PyUnicode_CheckExact(list) || !PyUnicode_IS_ASCII(list)) return share(Py_False);
    std::string_view text(static_cast<char*>(PyUnicode_DATA(list)), PyUnicode_GET_LENGTH(list));
    auto first = numbers_in(text);
    if (!first || (at && (!last || *last >= *first))) return share(Py_False);
    last = numbers_in(text.substr(text.rfind(' ') + 1));
  }
  return share(Py_True);
}

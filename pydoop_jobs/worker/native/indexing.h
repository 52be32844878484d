// Gathers each word's locations. An occurrence takes a byte or two.
#pragma once

#include <utility>

#include "lines.h"
#include "packing.h"
#include "tokeniser.h"

class Index {
 public:
  // Takes a `spell` function for the tokeniser, and the function that gives a book ID's sort key.
  explicit Index(Arguments arguments)
      : spell(arguments.expect(2)[0]), id_order(share(arguments[1])) {}

  // Indexes the words of some keyed lines. Returns roughly how much memory is in use.
  Object add(Arguments arguments) {
    Tokeniser tokeniser(spell, Tokeniser::WORDS);
    std::vector<Occurrence> met;
    each_keyed_line(arguments.expect(1)[0], [&](std::string_view key, std::string_view text) {
      const std::vector<Word>& found = tokeniser.split(text);
      for (const Word& word : found) words.expect(word);
      Location here = parse(key);
      if (here < latest) came_in_order = false;
      latest = here;
      for (const Word& word : found) met.push_back({words.number(word), here});
      if (met.size() > 256) note(met);
    });
    note(met);
    return own(PyLong_FromSize_t(words.memory() + books.memory() +
                                 lists.size() * sizeof(PackedList) + noted));
  }

  // Calls its argument with each word and its locations, which are text if they are few and
  // otherwise packed. Returns the total number of words.
  Object each(Arguments arguments) {
    arguments.expect(1);
    std::vector<uint32_t> ranks = rank_books();
    bool is_sorted = came_in_order && std::is_sorted(ranks.begin(), ranks.end());
    for (uint32_t word = 0; word < words.size(); word++) {
      PackedList list = is_sorted ? std::move(lists[word]) : sorted(lists[word], ranks);
      const std::string& packed = list.bytes();
      Object locations = packed.size() < WORTH_PACKING ? print_locations(packed) : to_bytes(packed);
      call(arguments[0], to_text(words[word]), locations);
    }
    return own(PyLong_FromSize_t(occurrences));
  }

 private:
  static constexpr size_t WORTH_PACKING = 400;
  static constexpr uint64_t LINE_LIMIT = uint64_t(1) << 63;
  struct Occurrence {
    uint32_t word;
    Location location;
  };

  Speller spell;
  Object id_order;
  Vocabulary words;
  Vocabulary books;
  std::vector<PackedList> lists;
  size_t noted = 0;  // The bytes that the lists take.
  size_t occurrences = 0;
  Location latest{0, 0};
  bool came_in_order = true;
  std::string padded_id;

  uint32_t book_number(std::string_view id) { return books.number(Word::copied(id, padded_id)); }

  Location parse(std::string_view key) {
    size_t colon = key.find(':');
    uint64_t line = LINE_LIMIT;
    if (colon != key.npos) std::from_chars(key.data() + colon + 1, key.data() + key.size(), line);
    require(line < LINE_LIMIT, PyExc_ValueError, "a key is not ID:line");
    return {book_number(key.substr(0, colon)), line};
  }

  // Adds occurrences to their words' lists, many at a time, so that the waits for memory overlap.
  void note(std::vector<Occurrence>& met) {
    lists.resize(words.size());
    for (auto& [word, location] : met) prefetch(&lists[word].bytes());
    for (auto& [word, location] : met)
      prefetch(lists[word].bytes().data() + lists[word].bytes().size());
    for (auto& [word, location] : met) {
      noted -= lists[word].bytes().capacity();
      lists[word].add(location, books[location.book]);
      noted += lists[word].bytes().capacity();
    }
    occurrences += met.size();
    met.clear();
  }

  std::vector<uint32_t> rank_books() {
    Object order = own(PyList_New(0));
    for (uint32_t book = 0; book < books.size(); book++) {
      Object key = call(id_order.get(), to_text(books[book]));
      append(order, own(Py_BuildValue("OI", key.get(), book)));
    }
    check(PyList_Sort(order.get()) == 0);
    std::vector<uint32_t> ranks(books.size());
    for (uint32_t rank = 0; rank < ranks.size(); rank++) {
      ranks[to_size(PyTuple_GET_ITEM(PyList_GET_ITEM(order.get(), rank), 1))] = rank;
    }
    return ranks;
  }

  PackedList sorted(const PackedList& list, const std::vector<uint32_t>& ranks) {
    std::vector<Location> locations;
    uint32_t book = 0;
    auto on_book = [&](std::string_view id) { book = book_number(id); };
    unpack(list.bytes(), on_book, [&](uint64_t line) { locations.push_back({book, line}); });
    std::stable_sort(locations.begin(), locations.end(), [&](Location one, Location other) {
      return Location{ranks.at(one.book), one.line} < Location{ranks.at(other.book), other.line};
    });
    PackedList in_order;
    for (Location location : locations) in_order.add(location, books[location.book]);
    return in_order;
  }
};

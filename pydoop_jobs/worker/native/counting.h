// Counts words, tokens as they stand, or lines.
#pragma once

#include "lines.h"
#include "tokeniser.h"

class Counts {
 public:
  // Takes a `spell` function for the tokeniser, and whether to turn ASCII tokens into words.
  explicit Counts(Arguments arguments)
      : spell(arguments.expect(2)[0]),
        finds(arguments[1] == Py_True ? Tokeniser::WORDS : Tokeniser::TOKENS) {}

  // Counts the words of some keyed lines. Returns roughly how much memory is in use.
  Object add(Arguments arguments) {
    Tokeniser tokeniser(spell, finds);
    each_keyed_line(arguments.expect(1)[0], [&](std::string_view, std::string_view text) {
      const std::vector<Word>& found = tokeniser.split(text);
      for (const Word& word : found) words.expect(word);
      for (const Word& word : found) {
        uint32_t number = words.number(word);
        if (number >= counts.size()) counts.resize(number + 1);
        counts[number]++;
      }
      met += found.size();
    });
    return own(PyLong_FromSize_t(words.memory() + counts.size() * sizeof(size_t)));
  }

  // Calls its argument with each word and its count. Returns the total number of words.
  Object each(Arguments arguments) {
    arguments.expect(1);
    for (size_t word = 0; word < counts.size(); word++) {
      call(arguments[0], to_text(words[word]), own(PyLong_FromSize_t(counts[word])));
    }
    return own(PyLong_FromSize_t(met));
  }

 private:
  Speller spell;
  Tokeniser::Finds finds;
  Vocabulary words;
  std::vector<size_t> counts;
  size_t met = 0;
};

// Takes lines that end in LF. Returns each distinct line with its count, in order of first
// appearance.
inline Object count_lines(Arguments arguments) {
  Vocabulary lines;
  std::vector<size_t> counts;
  std::string padded;
  for (std::string_view rest = bytes_of(arguments.expect(1)[0]); !rest.empty();) {
    bool is_near_end = rest.size() < PADDING;
    std::string_view line = take_until('\n', rest);
    uint32_t number = lines.number(is_near_end ? Word::copied(line, padded) : Word(line));
    if (number == counts.size()) counts.push_back(0);
    counts[number]++;
  }
  Object pairs = own(PyList_New(counts.size()));
  for (size_t at = 0; at < counts.size(); at++) {
    Object pair = own(Py_BuildValue("On", to_bytes(lines[at]).get(), Py_ssize_t(counts[at])));
    PyList_SET_ITEM(pairs.get(), at, pair.release());
  }
  return pairs;
}

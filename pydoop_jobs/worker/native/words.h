// Splits a text into a list of words. Each word is always the same object, so Python hashes it
// once.
#pragma once

#include "tokeniser.h"

class WordLister {
 public:
  // Takes a `spell` function for the tokeniser.
  explicit WordLister(Arguments arguments) : spell(arguments.expect(1)[0]) {}

  Object list(Arguments arguments) {
    require(PyUnicode_Check(arguments.expect(1)[0]), PyExc_TypeError, "`words` takes a str");
    Object utf8 = own(PyUnicode_AsEncodedString(arguments[0], nullptr, "surrogatepass"));
    Tokeniser tokeniser(spell, Tokeniser::WORDS);
    const std::vector<Word>& words = tokeniser.split(bytes_of(utf8.get()));
    for (const Word& word : words) known.expect(word);
    Object list = own(PyList_New(words.size()));
    for (size_t at = 0; at < words.size(); at++)
      PyList_SET_ITEM(list.get(), at, object_for(words[at]).release());
    return list;
  }

 private:
  Speller spell;
  Vocabulary known;
  std::vector<Object> objects;

  Object object_for(const Word& word) {
    if (word.text.size() > LONGEST_KEPT) return to_text(word.text);
    if (known.size() == MOST_KEPT) {
      known = Vocabulary();
      objects.clear();
    }
    uint32_t number = known.number(word);
    if (number >= objects.size()) objects.resize(number + 1);
    if (!objects[number]) objects[number] = to_text(word.text);
    return share(objects[number].get());
  }
};

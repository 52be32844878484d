// Finds words as words.py defines them, and asks Python about each token that is not ASCII.
#pragma once

#include <forward_list>

#include "python.h"
#include "vocabulary.h"

// The limits of a cache of words.
constexpr size_t MOST_KEPT = 1 << 18;
constexpr size_t LONGEST_KEPT = 64;

// Caches the Python function that turns a token into its words, with spaces between them.
class Speller {
 public:
  explicit Speller(PyObject* spell) : spell(share(spell)) {}

  std::string operator()(const Word& token) {
    if (std::optional<uint32_t> number = tokens.find(token)) return spellings[*number];
    std::string words(bytes_of(call(spell.get(), to_bytes(token.text)).get()));
    if (tokens.size() < MOST_KEPT && token.text.size() <= LONGEST_KEPT) {
      spellings.resize(tokens.size() + 1);
      spellings[tokens.number(token)] = words;
    }
    return words;
  }

 private:
  Object spell;
  Vocabulary tokens;
  std::vector<std::string> spellings;
};

// Splits a text into words, or into tokens as they stand. It holds one text at a time. Python may
// switch threads in `spell`, so each call makes a new tokeniser.
class Tokeniser {
 public:
  enum Finds { WORDS, TOKENS };

  Tokeniser(Speller& spell, Finds finds) : spell(spell), finds(finds) { words.reserve(16); }

  // Returns the words of a text. They are valid until the next text is split.
  const std::vector<Word>& split(std::string_view text) {
    words.clear();
    spelled.clear();
    bool is_ascii = prepare(text);
    for (size_t start = 0, end; start < text.size(); start = end + 1) {
      end = next_space(start);
      std::string_view token(&line[start], end - start);
      if (!is_ascii && has_high_byte(token)) {
        ask_python(token);
        continue;
      }
      while (finds == WORDS && !token.empty() && !is_kept(token.back())) token.remove_suffix(1);
      while (finds == WORDS && !token.empty() && !is_kept(token.front())) token.remove_prefix(1);
      if (!token.empty()) words.emplace_back(token);
    }
    return words;
  }

 private:
  typedef uint8_t Bytes __attribute__((vector_size(PADDING)));
  Speller& spell;
  Finds finds;
  std::string line;
  std::forward_list<std::string> spelled;
  std::vector<Word> words;

  static bool is_kept(char c) { return (uint8_t(c - 'a') < 26) | (uint8_t(c - '0') < 10); }

  static bool has_high_byte(std::string_view token) {
    uint8_t all = 0;
    for (char c : token) all |= c;
    return all > 127;
  }

  Bytes bytes_at(size_t at) const {
    Bytes bytes;
    std::memcpy(&bytes, &line[at], PADDING);
    return bytes;
  }

  // Copies the text with a space for each ASCII separator, and in lower case if words are wanted.
  // Returns whether it is all ASCII.
  bool prepare(std::string_view text) {
    line.assign(text).append(2 * PADDING, ' ');
    Bytes all{};
    for (size_t at = 0; at < text.size(); at += PADDING) {
      Bytes c = bytes_at(at);
      auto is_space = (c - '\t' < 5) | (c - '\x1c' < 4);  // The same spaces as `str.split` has.
      c = is_space ? ' ' : c;
      if (finds == WORDS) c = c - 'A' < 26 ? c + ('a' - 'A') : c;
      std::memcpy(&line[at], &c, PADDING);
      all |= c;
    }
    if (finds == WORDS) blank_out_dashes();
    return !(unsigned __int128)(all & 128);
  }

  void blank_out_dashes() {
    for (size_t at = line.find("--"); at != line.npos; at = line.find("--", at)) {
      line[at] = ' ';
      line[at + 1] = ' ';
    }
  }

  size_t next_space(size_t at) const {
    for (;; at += PADDING) {
      auto spaces = (unsigned __int128)(bytes_at(at) == ' ');
      if (uint64_t(spaces)) return at + __builtin_ctzll(spaces) / 8;
      if (spaces) return at + 8 + __builtin_ctzll(spaces >> 64) / 8;
    }
  }

  void ask_python(std::string_view token) {
    std::string_view rest = spelled.emplace_front(spell(Word(token)).append(PADDING, ' '));
    for (size_t end; (end = rest.find(' ')) > 0; rest.remove_prefix(end + 1))
      words.emplace_back(rest.substr(0, end));
  }
};

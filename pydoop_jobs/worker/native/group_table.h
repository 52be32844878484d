// The groups that a collector holds: each distinct key, with its values.
#pragma once

#include <vector>

#include "value_lists.h"
#include "vocabulary.h"

// A text key's name is its UTF-8. Any other plain key's is this byte, which is never in UTF-8, and
// then its encoding.
constexpr char NOT_TEXT = '\xff';

struct GroupTable {
  // A key that needs a pickle, such as a Decimal. Python's own hashing finds these.
  struct Other {
    Object key;
    std::string code;
    ValueList values;
  };

  Vocabulary names;
  std::vector<ValueList> lists;  // By the number of the name.
  std::vector<Other> others;
  size_t memory = 0;  // Roughly.

  Arena first_values;  // Many keys never get a second value.
  Buffer scratch;

  // Takes an encoded value, after which 16 bytes can be read.
  void add(ValueList& values, std::string_view padded) {
    bool is_long = padded.size() > LONGEST_SHORT_VALUE;
    if (values.count || !is_long || padded.size() > Arena::LARGEST_STRING) {
      memory += values.add(padded);
      return;
    }
    scratch.size = 0;
    ValueList::put_long(scratch, padded);
    first_values.lend(values.steps, scratch.all());
    values.count = 1;
    memory += scratch.size;
  }

  size_t size() const { return lists.size() + others.size(); }

  // The named groups come first.
  ValueList& values(size_t group) {
    return group < lists.size() ? lists[group] : others[group - lists.size()].values;
  }
};

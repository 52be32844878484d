// The groups that a collector holds: each distinct key, with its values.
#pragma once

#include <vector>

#include "value_lists.h"
#include "vocabulary.h"

// The table finds a key by a string of bytes, called its name. A text key's name is its UTF-8. Any
// other plain key's name is this byte, which is never in UTF-8, and then its encoding.
constexpr char NOT_TEXT = '\xff';

struct GroupTable {
  // The group of a key that needs a pickle, such as a Decimal. A Python dict finds these groups.
  struct Other {
    Object key;
    std::string code;
    ValueList values;
  };

  Vocabulary names;
  std::vector<ValueList> lists;  // Indexed by the number of the key's name.
  std::vector<Other> others;
  size_t memory = 0;  // Roughly how many bytes the table takes.

  Arena first_values;  // Holds each key's first value, since many keys never get a second.
  Buffer scratch;

  // Adds an encoded value to a list. 16 bytes must be readable after the value.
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

  // Returns a group's values. The groups of keys with names are numbered first.
  ValueList& values(size_t group) {
    return group < lists.size() ? lists[group] : others[group - lists.size()].values;
  }
};

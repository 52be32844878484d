// Defines the module `pydoop_jobs_native`. Each class is made by a function, which returns a tuple
// of the new object's methods.
#include "collecting.h"
#include "counting.h"
#include "grouping.h"
#include "indexing.h"
#include "packing.h"
#include "part_writer.h"
#include "rows.h"
#include "words.h"

PyMODINIT_FUNC PyInit_pydoop_jobs_native() {
  static PyMethodDef functions[] = {
      method("collector", entry<make<Collector, &Collector::emit, &Collector::emit_text,
                                     &Collector::drain, &Collector::emitted>>),
      method("groups", entry<make_groups>),
      method("key_code", entry<key_code>),
      method(
          "part_writer",
          entry<make<PartWriter, &PartWriter::emit, &PartWriter::start_group, &PartWriter::drain>>),
      method("print_pair", entry<print_pair>),
      method("print_typed", entry<print_typed>),
      method("typed_reader", entry<make<TypedReader, &TypedReader::next>>),
      method("line_cutter", entry<make<LineCutter, &LineCutter::next, &LineCutter::map>>),
      method("map_pairs", entry<map_pairs>),
      method("row_maker", entry<make<RowMaker, &RowMaker::next>>),
      method("count_lines", entry<count_lines>),
      method("counts", entry<make<Counts, &Counts::add, &Counts::each>>),
      method("index", entry<make<Index, &Index::add, &Index::each>>),
      method("unpack_locations", entry<unpack_locations>),
      method("plainly_in_order", entry<plainly_in_order>),
      method("word_lister", entry<make<WordLister, &WordLister::list>>),
      {},
  };
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "pydoop_jobs_native", nullptr, -1, functions};
  return guarded([] {
    check(PyDateTime_IMPORT);
    check(Values::define() && Record::define());
    Object made = own(PyModule_Create(&module));
    check(PyModule_AddType(made.get(), Record::type) == 0);
    return made;
  });
}

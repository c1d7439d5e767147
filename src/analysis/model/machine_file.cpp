#include "analysis/model/machine_file.hpp"

#include "analysis/model/flat_file.hpp"

namespace gpuprof::analysis::model {

events::Machine parse_machine(const std::string& text) {
  events::Machine machine;
#define FIELD(field, range) NumberField{#field, &machine.field, Range::range},
#define LATER_FIELD(field, range) NumberField{#field, &machine.field, Range::range, 2},
  const NumberField fields[] = {GPUPROF_MACHINE_FIELDS(FIELD) GPUPROF_LATER_MACHINE_FIELDS(LATER_FIELD)};
#undef LATER_FIELD
#undef FIELD
  parse_flat_file(text, events::kMachineFileVersion, fields, &machine.name);
  return machine;
}

events::Machine load_machine(const std::filesystem::path& file) {
  return load_flat_file(file, parse_machine);
}

}  // namespace gpuprof::analysis::model

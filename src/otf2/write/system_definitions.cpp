#include "otf2/write/system_definitions.hpp"

#include <tuple>

#include "otf2/conventions.hpp"

namespace gpuprof::otf2 {
namespace {

using events::LocationKind;

// Both are by the process's rank, and the GPU's ordinal or the context's id in that process.
struct SystemIds {
  std::map<std::pair<uint32_t, uint32_t>, OTF2_SystemTreeNodeRef> gpu_nodes;
  std::map<std::pair<uint32_t, uint32_t>, OTF2_LocationGroupRef> context_groups;
};

class SystemTree {
 public:
  explicit SystemTree(DefinitionQueue& queue) : queue_(queue) {
    root_ = add_node("Linux", "machine", OTF2_UNDEFINED_SYSTEM_TREE_NODE, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    add_property(root_, "platform", "Linux");
  }

  OTF2_SystemTreeNodeRef host(const std::string& name) {
    const auto [entry, is_new] = hosts_.try_emplace(name);
    if (is_new) entry->second = add_node(name, "node", root_, OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
    return entry->second;
  }

  // Processes that share a GPU share its node, whatever ordinal each knows it by.
  OTF2_SystemTreeNodeRef gpu(OTF2_SystemTreeNodeRef host, const events::Gpu& gpu) {
    const auto [entry, is_new] =
        gpus_.try_emplace({host, gpu.uuid.empty() ? std::to_string(gpu.number) : gpu.uuid});
    if (!is_new) return entry->second;
    const auto node = add_node(events::name_of_gpu(gpu.number), "CUDA Device", host,
                               OTF2_SYSTEM_TREE_DOMAIN_ACCELERATOR_DEVICE);
    if (!gpu.uuid.empty()) {
      add_property(node, "PCI Domain ID", std::to_string(gpu.pci_domain));
      add_property(node, "PCI Bus ID", std::to_string(gpu.pci_bus));
      add_property(node, "PCI Device ID", std::to_string(gpu.pci_device));
      add_property(node, "UUID", gpu.uuid);
      add_property(node, "Device name", gpu.name);
    }
    return entry->second = node;
  }

 private:
  OTF2_SystemTreeNodeRef add_node(const std::string& name, const char* kind, OTF2_SystemTreeNodeRef parent,
                                  OTF2_SystemTreeDomain domain) {
    queue_.add(OTF2_GlobalDefWriter_WriteSystemTreeNode, nodes_, queue_.string(name), queue_.string(kind),
               parent);
    queue_.add(OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain, nodes_, domain);
    return nodes_++;
  }

  void add_property(OTF2_SystemTreeNodeRef node, const char* name, const std::string& value) {
    queue_.add_text_property(OTF2_GlobalDefWriter_WriteSystemTreeNodeProperty, name, value, node);
  }

  DefinitionQueue& queue_;
  OTF2_SystemTreeNodeRef nodes_ = 0;
  OTF2_SystemTreeNodeRef root_ = 0;
  std::map<std::string, OTF2_SystemTreeNodeRef> hosts_;
  std::map<std::pair<OTF2_SystemTreeNodeRef, std::string>, OTF2_SystemTreeNodeRef> gpus_;
};

OTF2_LocationType type_of(LocationKind kind) {
  if (kind == LocationKind::thread) return OTF2_LOCATION_TYPE_CPU_THREAD;
  return kind == LocationKind::stream ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM : OTF2_LOCATION_TYPE_METRIC;
}

void define_locations(DefinitionQueue& queue, const events::ProcessLayout& process, const SystemIds& ids) {
  for (const events::LocationLayout& location : process.locations) {
    const OTF2_LocationGroupRef group =
        location.context ? ids.context_groups.at({process.rank, *location.context}) : process.rank;
    queue.add(OTF2_GlobalDefWriter_WriteLocation, location.id, queue.string(location.name),
              type_of(location.kind), location.event_count, group);
    if (location.is_null_stream) {
      queue.add_text_property(OTF2_GlobalDefWriter_WriteLocationProperty, "CUDA_NULL_STREAM", "yes",
                              location.id);
    }
  }
}

}  // namespace

void define_system(DefinitionQueue& queue, std::span<const events::ProcessLayout> processes) {
  SystemTree tree(queue);
  SystemIds ids;
  for (const events::ProcessLayout& process : processes) {
    const OTF2_SystemTreeNodeRef host = tree.host(process.host);
    for (const auto& [ordinal, gpu] : process.gpus)
      ids.gpu_nodes[{process.rank, ordinal}] = tree.gpu(host, gpu);
  }
  for (const events::ProcessLayout& process : processes) {
    queue.add(OTF2_GlobalDefWriter_WriteLocationGroup, process.rank, queue.string(process.name),
              OTF2_LOCATION_GROUP_TYPE_PROCESS, tree.host(process.host), OTF2_UNDEFINED_LOCATION_GROUP);
    for (const auto& [name, value] : process.metadata)
      queue.add_text_property(OTF2_GlobalDefWriter_WriteLocationGroupProperty, name, value, process.rank);
  }
  OTF2_LocationGroupRef next_group = processes.size();
  for (const events::ProcessLayout& process : processes) {
    for (const auto& [context, gpu] : process.gpu_of_context) {
      queue.add(OTF2_GlobalDefWriter_WriteLocationGroup, next_group,
                queue.string(events::name_of_context(context)), OTF2_LOCATION_GROUP_TYPE_ACCELERATOR,
                ids.gpu_nodes.at({process.rank, gpu}), process.rank);
      ids.context_groups[{process.rank, context}] = next_group++;
    }
  }
  for (const events::ProcessLayout& process : processes) define_locations(queue, process, ids);
}

}  // namespace gpuprof::otf2

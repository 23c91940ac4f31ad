// Memory for the nodes of one container, which all have one size. A freed node is kept for the next
// insertion, at a fraction of the cost of the standard pool resource, which searches for its chunk.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory_resource>

namespace jankbox::events {

class NodeRecycler final : public std::pmr::memory_resource {
 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    if (free_ == nullptr) return fresh_.allocate(bytes, alignment);
    void* node = free_;
    memcpy(&free_, node, sizeof free_);
    return node;
  }
  void do_deallocate(void* node, size_t /*bytes*/, size_t /*alignment*/) override {
    memcpy(node, &free_, sizeof free_);
    free_ = node;
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::pmr::monotonic_buffer_resource fresh_;
  void* free_ = nullptr;  // Each free node starts with the address of the next.
};

}  // namespace jankbox::events

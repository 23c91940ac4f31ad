// The logged order of locks, for the hooks of stdio and of exit.
#pragma once

#include <cstdio>

namespace jankbox::shim {

// Holds a FILE's lock, which threads then take in the logged order.
class OrderedFile {
 public:
  OrderedFile(FILE* file, const void* caller);
  OrderedFile(const OrderedFile&) = delete;
  ~OrderedFile();

 private:
  FILE* file_;
};

}  // namespace jankbox::shim

#pragma once

namespace jankbox {

const char* Version();

}  // namespace jankbox

// The `jankbox mask` helper, which gives the agent's text its pseudonyms, so that the agent may keep it in
// memory that outlasts a reset.
#pragma once

#include "base/result.h"

namespace jankbox::uploader {

Status RunMaskHelper();

}  // namespace jankbox::uploader

#pragma once

#include <string>
#include <string_view>

#include "analysis/names/names.h"
#include "base/result.h"

namespace jankbox::report {

enum class ExportFormat { kHtml, kPerfetto };

// The format called `name`; or, if that is empty, the one that the output's extension stands for.
Result<ExportFormat> ChooseExportFormat(std::string_view name, std::string_view output_path);

// Replaces any file at `output_path` but the bundle itself.
Status ExportBundle(const std::string& bundle_path, const analysis::Names& names, ExportFormat format,
                    const std::string& output_path);

}  // namespace jankbox::report

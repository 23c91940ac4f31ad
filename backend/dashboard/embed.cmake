# Writes OUTPUT, which defines WebFiles() with the text of FILES.
set(entries "")
foreach(path IN LISTS FILES)
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  file(SHA256 ${path} hash)
  string(APPEND entries "    {\"${name}\", \"${hash}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"backend/dashboard/web_files.h\"

std::span<const jankbox::backend::WebFile> jankbox::backend::WebFiles() {
  static constexpr WebFile kFiles[] = {
${entries}  };
  return kFiles;
}
")

# Writes FILES as the C array mp_assets, each under its path from ROOT.
set(code "#include \"query/server/assets.h\"\n\nconst struct mp_asset mp_assets[] = {\n")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH path "${ROOT}" "${file}")
  file(READ "${file}" digits HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" text "${digits}")
  string(APPEND code "    {\"${path}\", \"${text}\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}    {0},\n};\n")

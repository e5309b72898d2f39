# Answers find_package(Tracy) when Tracy_DIR is this folder.
find_package(memprof REQUIRED CONFIG PATHS "${CMAKE_CURRENT_LIST_DIR}/../../cmake/memprof" NO_DEFAULT_PATH)

if(NOT TARGET Tracy::TracyClient)
  add_library(Tracy::TracyClient INTERFACE IMPORTED)
  target_compile_definitions(Tracy::TracyClient INTERFACE TRACY_ENABLE)
  target_link_libraries(Tracy::TracyClient INTERFACE memprof::tracy_client)
endif()

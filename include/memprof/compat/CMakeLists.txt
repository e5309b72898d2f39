# Stands in for Tracy's source folder, under add_subdirectory or FETCHCONTENT_SOURCE_DIR_TRACY.
cmake_minimum_required(VERSION 3.10)
project(Tracy LANGUAGES CXX)

option(TRACY_ENABLE "Enable profiling" ON)

add_library(TracyClient TracyClient.cpp)
add_library(Tracy::TracyClient ALIAS TracyClient)
set_target_properties(TracyClient PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(TracyClient SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_compile_features(TracyClient PUBLIC cxx_std_11)
# Programs test these themselves, or they change what a macro takes.
foreach(option TRACY_ENABLE TRACY_FIBERS TRACY_ON_DEMAND TRACY_MANUAL_LIFETIME TRACY_DELAYED_INIT)
  if(${option})
    target_compile_definitions(TracyClient PUBLIC ${option})
  endif()
endforeach()

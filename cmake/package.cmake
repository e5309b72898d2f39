# The pkg-config and CMake package files. Both find the install relative to themselves, so it can be moved.
include(CMakePackageConfigHelpers)

foreach(package memprof memprof-tracy memprof-tracy-client)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/${package}.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION lib/pkgconfig)
endforeach()
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/memprofConfig.cmake.in memprofConfig.cmake
  INSTALL_DESTINATION lib/cmake/memprof NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(memprofConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(FILES ${PROJECT_BINARY_DIR}/memprofConfig.cmake ${PROJECT_BINARY_DIR}/memprofConfigVersion.cmake
  DESTINATION lib/cmake/memprof)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE DESTINATION share/doc/memprof)

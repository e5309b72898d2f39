# The pkg-config and CMake package files. Both find the install relative to themselves, so it can be moved.
include(CMakePackageConfigHelpers)

configure_file(${CMAKE_CURRENT_LIST_DIR}/memprof.pc.in memprof.pc @ONLY)
configure_file(${CMAKE_CURRENT_LIST_DIR}/memprof-tracy.pc.in memprof-tracy.pc @ONLY)
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/memprofConfig.cmake.in memprofConfig.cmake
  INSTALL_DESTINATION lib/cmake/memprof NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(memprofConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(FILES ${PROJECT_BINARY_DIR}/memprof.pc ${PROJECT_BINARY_DIR}/memprof-tracy.pc DESTINATION lib/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/memprofConfig.cmake ${PROJECT_BINARY_DIR}/memprofConfigVersion.cmake
  DESTINATION lib/cmake/memprof)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE DESTINATION share/doc/memprof)

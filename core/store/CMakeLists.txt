pkg_check_modules(PACKING REQUIRED IMPORTED_TARGET libdeflate libzstd)

# The reader is built twice: the loadable extension reaches SQLite through the program that loaded it.
set(reader_sources
  allocation_source.c allocation_unpack.c change_codec.c chunk.c chunk_tables.c edge_index.c edge_table.c
  estimate.c format2.c packed_reader.c packed_table.c packer.c partition.c
  read_ahead.c scan.c statements.c stored_graph.c unpacker.c zone_codec.c zone_source.c)

add_library(mp_store STATIC ${reader_sources}
  allocation_pack.c backlog.c change_buffer.c chunk_writer.c claim.c database.c
  durations.c event_log.c expand.c expiry.c format.c folding.c graph_writer.c insertion.c packed_writer.c
  placement.c packing.c record_queue.c row_table.c size_cap.c store.c thinning.c writer.c)
target_link_libraries(mp_store PUBLIC PkgConfig::GLIB PkgConfig::SQLITE PRIVATE mp_base PkgConfig::PACKING m)

add_library(mp_store_for_extension STATIC ${reader_sources})
target_compile_definitions(mp_store_for_extension PUBLIC MP_SQLITE_EXTENSION)
target_include_directories(mp_store_for_extension PUBLIC ${SQLITE_INCLUDE_DIRS})
target_link_libraries(mp_store_for_extension PUBLIC PkgConfig::GLIB PRIVATE PkgConfig::PACKING m)

# The loops over columns are written to be vectorised.
set_source_files_properties(allocation_pack.c allocation_unpack.c chunk.c packed_table.c packer.c row_table.c
  unpacker.c PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)

# Copying a ready-made capture takes a fraction of the time that running the schema does.
find_program(SQLITE_SHELL sqlite3 REQUIRED)
set(empty_capture ${CMAKE_CURRENT_BINARY_DIR}/empty.db)
file(GLOB schema CONFIGURE_DEPENDS schema/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS empty.sql ${schema})
file(REMOVE ${empty_capture})
execute_process(COMMAND ${SQLITE_SHELL} -init /dev/null -batch -bail ${empty_capture} ".read empty.sql"
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
mp_embed_text(mp_store ${empty_capture} before_expanding.sql before_expanding_format2.sql
  choose_folded.sql expand_edges.sql expanded_views.sql fold.sql)

# The script that shows format 2 as format 3.
set(format2_views ${CMAKE_CURRENT_BINARY_DIR}/format2_views.sql)
file(GLOB format2_scripts CONFIGURE_DEPENDS schema/format2/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS copy_views.sql ${format2_scripts})
execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${format2_scripts} OUTPUT_VARIABLE scripts COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${SQLITE_SHELL} -init /dev/null -batch -bail ${empty_capture} ".read copy_views.sql"
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} OUTPUT_VARIABLE copies COMMAND_ERROR_IS_FATAL ANY)
file(WRITE ${format2_views} "${scripts}${copies}")

# The script that shows packed rows.
set(packed_views ${CMAKE_CURRENT_BINARY_DIR}/packed_views.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS packed_views.sql)
execute_process(COMMAND ${SQLITE_SHELL} -init /dev/null -batch -bail ${empty_capture} ".read packed_views.sql"
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} OUTPUT_FILE ${packed_views} COMMAND_ERROR_IS_FATAL ANY)

mp_embed_text(mp_store ${format2_views} ${packed_views})
mp_embed_text(mp_store_for_extension ${format2_views} ${packed_views})

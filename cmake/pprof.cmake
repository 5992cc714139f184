# Generates the encoder of pprof's messages, as part of `core`.
find_program(PROTOC_C protoc-c REQUIRED)
set(pprof_folder ${CMAKE_BINARY_DIR}/generated)
set(pprof_proto ${CMAKE_SOURCE_DIR}/src/output/pprof/messages.proto)
set(pprof_files ${pprof_folder}/messages.pb-c.c ${pprof_folder}/messages.pb-c.h)
file(MAKE_DIRECTORY ${pprof_folder})
add_custom_command(OUTPUT ${pprof_files} DEPENDS ${pprof_proto} VERBATIM
                   COMMAND ${PROTOC_C} --c_out=${pprof_folder} -I${CMAKE_SOURCE_DIR}/src/output/pprof ${pprof_proto})
# The linter needs the header, and builds nothing else.
add_custom_target(pprof_messages DEPENDS ${pprof_files})
add_dependencies(core pprof_messages)
target_sources(core PRIVATE ${pprof_files})
set_source_files_properties(src/output/pprof/profile.c ${pprof_folder}/messages.pb-c.c
                            PROPERTIES COMPILE_OPTIONS "-isystem;${pprof_folder}")

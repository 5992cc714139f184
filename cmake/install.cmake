# What `make install` puts in place, and the static executable of `make dist`.
include(GNUInstallDirs)

install(TARGETS beamheap)
# Written in place: `sudo make install` would leave them in the build folder as root's.
install(CODE "get_filename_component(folder \"${CMAKE_INSTALL_MANDIR}/man1\" ABSOLUTE BASE_DIR \"\${CMAKE_INSTALL_PREFIX}/\")
              execute_process(COMMAND \"${CMAKE_SOURCE_DIR}/packaging/manual\" \"$<TARGET_FILE:beamheap>\"
                                      \"\$ENV{DESTDIR}\${folder}\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME beamheap)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE TYPE DOC)
install(DIRECTORY docs fleet TYPE DOC)
install(DIRECTORY packaging TYPE DOC FILES_MATCHING PATTERN "*.service" PATTERN "*.yaml")

# The same objects, linked against the libraries' archives. The map says whose notices must go with it.
add_executable(beamheap-static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:cli> packaging/static.c)
add_dependencies(beamheap-static cli core)
set(BEAMHEAP_LIBRARY_FOLDER "" CACHE PATH "Archives that the static executable takes before the system's")
target_link_directories(beamheap-static PRIVATE ${BEAMHEAP_LIBRARY_FOLDER})
set_target_properties(beamheap-static PROPERTIES SKIP_BUILD_RPATH ON LINK_DEPENDS $<TARGET_FILE:core>)
target_link_libraries(beamheap-static PRIVATE -static-pie -s -Wl,-Map=beamheap-static.map -Wl,--start-group $<TARGET_FILE:core>
                      ${LIBRARIES_STATIC_LIBRARIES} iberty md m -Wl,--end-group)

# Bundles the report's page, for `core` to embed. All build folders share one bundle.
set(BEAMHEAP_PAGE "" CACHE FILEPATH "A page.html that is already built; Node.js is then not needed")
set(web ${CMAKE_SOURCE_DIR}/web)
set(page_path ${web}/dist/page.html)
find_program(NPM npm)

if(BEAMHEAP_PAGE)
  set(page_path ${BEAMHEAP_PAGE})
elseif(NPM)
  file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${web}/src/*)
  add_custom_command(OUTPUT ${page_path}
                     COMMAND ${web}/install ${NPM} run --silent build
                     DEPENDS ${page_sources} ${web}/build.js ${web}/package-lock.json
                     WORKING_DIRECTORY ${web} VERBATIM)
  add_custom_target(page DEPENDS ${page_path})
  add_dependencies(core page)
elseif(NOT EXISTS ${page_path})
  message(FATAL_ERROR "The report's page needs npm (`make deps` installs it), or -DBEAMHEAP_PAGE=FILE")
endif()

set_source_files_properties(src/output/html/document.c PROPERTIES OBJECT_DEPENDS ${page_path}
                            COMPILE_DEFINITIONS BH_PAGE_PATH="${page_path}")

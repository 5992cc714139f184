# It links no C library, so that one file serves every version of glibc. It is bound when it is loaded,
# so that no hook enters the loader; it is never unloaded; and hooks need their tail calls.
file(GLOB probe_sources CONFIGURE_DEPENDS *.c)
add_library(probe MODULE ${probe_sources})
target_compile_options(probe PRIVATE -O2 -fvisibility=hidden -fasynchronous-unwind-tables -fno-stack-protector
                       -U_FORTIFY_SOURCE -fplt)
target_link_options(probe PRIVATE -nostdlib -s -Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack,--eh-frame-hdr)

# It links no C library and takes `prctl` from the node's own, so that one file serves glibc and musl.
add_library(grant MODULE grant.c)
target_compile_options(grant PRIVATE -O2 -fno-stack-protector)
target_link_options(grant PRIVATE -nostdlib -s -Wl,-z,now,-z,relro,-z,noexecstack,-z,noseparate-code)

// Reads a paste from a file.
#pragma once

#include "model/description.h"
#include "paste/paste.h"

// `*paste` is NULL if the text is not about `instrument`.
struct bh_error *bh_paste_read(int fd, size_t size, const char *argument, struct bh_paste **paste);
struct bh_description bh_describe_paste(const struct bh_paste *paste);
